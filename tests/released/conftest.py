"""What release 0.1.0 made public. These tests passed on it, and must pass unchanged on every later release.

They import only public names. A later release may add a flag, a key or an optional parameter; none may go.
From the rest of the suite they borrow the fixtures `db`, `cli`, `demo_photos` and `model_cache`, and the
helpers `picture` and `save_pictures`.
"""

import sys
import uuid

import pytest
from released.shop import SITE, fill, write_shop

# Installs the plugins. It is done as the tests are collected, since hvdb may read its entry points only once.
sys.path.append(str(SITE))


@pytest.fixture(autouse=True)
def nothing_unknown_reaches_a_plugin():
    from released_checks import REFUSALS

    REFUSALS.clear()
    yield
    assert not REFUSALS


@pytest.fixture
def in_memory():
    """The address of a new database in the plugin's store."""
    return f"released://{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def shop_files(tmp_path_factory):
    """The folder with `photos` and `catalog.csv`. Tests only read it."""
    return write_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def shop(db, in_memory, shop_files, monkeypatch):
    """The shop's collection, open. It is the command line's too."""
    monkeypatch.setenv("HVDB_DB", in_memory)
    with fill(in_memory, shop_files) as photos:
        yield photos
