import pytest


@pytest.fixture(params=["edge", "local mode", "loopback"])
def database(request, tmp_path):
    """Two stores that list a field's values, and one that cannot."""
    if request.param == "edge":
        return tmp_path / "db"
    if request.param == "loopback":
        return request.getfixturevalue("server").url
    return request.getfixturevalue("memory")


@pytest.fixture
def memory():
    """The database that is quickest to make."""
    from qdrant_client import QdrantClient

    return QdrantClient(":memory:")
