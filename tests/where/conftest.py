import sys
import uuid

import pytest
from released.shop import SITE

sys.path.append(str(SITE))  # installs the store that was written for 0.1.0


@pytest.fixture
def memory():
    """A database in that store, which is the quickest to make, and refuses all that 0.1.0 did not know."""
    from released_checks import REFUSALS

    REFUSALS.clear()
    yield f"released://{uuid.uuid4().hex}"
    assert not REFUSALS


@pytest.fixture(params=["edge", "local mode", "loopback", "plugin of 0.1.0"])
def database(request, tmp_path):
    """Two stores that list a field's values, and two that cannot."""
    if request.param == "edge":
        yield tmp_path / "db"
    elif request.param == "loopback":
        yield request.getfixturevalue("server").url
    elif request.param == "local mode":
        from qdrant_client import QdrantClient

        yield QdrantClient(":memory:")
    else:
        yield request.getfixturevalue("memory")
