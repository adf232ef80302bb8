import pytest
from stores import sample


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """The sample collection's database. Tests must not open it."""
    return sample.build(tmp_path_factory.mktemp("pristine") / "db")


@pytest.fixture
def sound(pristine, tmp_path):
    """A copy of it."""
    return sample.copy(pristine, tmp_path / "sound")
