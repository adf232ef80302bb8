"""What release 0.1.0 made public: its documented programs, flags, JSON keys, routes and stored data.

These tests import only public names. A later release may add a flag, a key or an optional parameter; none may
go. From the rest of the suite they borrow the fixtures `db`, `cli`, `demo_photos` and `model_cache`, and the
helpers `picture` and `save_pictures`.
"""

import os
import sys
import uuid

import pytest
from helpers import ROOT
from released.shop import fill, write_shop

PLUGIN_FOLDERS = [str(ROOT / "tests/released/plugins"), str(ROOT / "examples")]

# Installs the plugins. It is done as the tests are collected, since hvdb may read its entry points only once.
sys.path.extend(PLUGIN_FOLDERS)


@pytest.fixture(scope="module", autouse=True)
def plugins_in_child_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(PLUGIN_FOLDERS), prepend=os.pathsep)
        yield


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
