import os
import uuid
from unittest.mock import patch

import pytest

from hvdb.sources.remote import allowed, requests


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    """Who has ingested nothing, and does not wait between tries."""
    monkeypatch.setenv("HVDB_CONFIG", str(tmp_path / "settings"))
    monkeypatch.setattr(allowed, "_named", set())
    monkeypatch.setattr(requests, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def new_process():
    """Call it to forget what this process was told, and keep what is on disk."""
    return lambda: allowed._named.clear()


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    import servers

    if not servers.WEED:
        pytest.skip("install seaweedfs, as .ci/run does")
    s3fs = pytest.importorskip("s3fs")
    s3fs.S3FileSystem.clear_instance_cache()
    with patch.dict(os.environ), servers.s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(seaweedfs):
    seaweedfs.proxy.reset()
    return seaweedfs


@pytest.fixture
def url(s3):
    """A folder in the bucket that no other test has used: thumbnails are cached from run to run."""
    return f"s3://bucket/{uuid.uuid4().hex}/photos"
