"""Who can read the cache, and how long a thumbnail stays in it."""

import os
import sys

import numpy as np
import pytest
from helpers import PIXELS, picture, save_pictures

import hvdb
from hvdb.files import OWN_DATA_MARKER
from hvdb_onnx.prompt_cache import PromptCache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_CACHE", str(tmp_path / "cache"))
    umask = os.umask(0o022)
    yield tmp_path / "cache"
    os.umask(umask)


def thumbnails_in(cache):
    return {file.read_bytes() for file in cache.rglob("*.jpg")}


def open_to_others(cache):
    return [folder.name for folder in cache.iterdir() if folder.stat().st_mode & 0o077]


def leave_in(cache, name, file):
    (cache / name / file).parent.mkdir(parents=True)
    (cache / name / file).write_bytes(b"left")
    (cache / name / OWN_DATA_MARKER).touch()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize("existed", [False, True])
def test_caches_are_their_owners_alone(cache, quick, tmp_path, existed):
    (cache / "not hvdb's").mkdir(parents=True)
    for name in ("thumbnails", "prompts", "models") if existed else ():
        leave_in(cache, name, "ab/file")
    (file,) = save_pictures(tmp_path / "photos", 1)
    quick.ingest(file)
    quick.thumbnail(str(file))
    PromptCache("model", 2).add({b"text": np.ones(2)})
    assert {"thumbnails", "prompts"} <= set(os.listdir(cache))
    assert open_to_others(cache) == ["not hvdb's"]


def test_thumbnails_go_with_their_assets(cache, quick, tmp_path):
    files = [str(file) for file in save_pictures(tmp_path / "photos", 7)]
    rows = [{"sku": "mug", "images": files[5:]}]
    quick.ingest("photos", metadata=hvdb.Metadata(rows, "sku"))
    with hvdb.open("elsewhere", model=PIXELS) as other:
        other.ingest(files[0])
        others = {other.thumbnail(files[0], 20)}
    shown = {key: {quick.thumbnail(key, size) for size in (32, 64)} for key in files[:5]}
    shown["mug"] = {quick.thumbnail("mug", part=part) for part in (0, 1)}

    def assert_gone(key):
        del shown[key]
        assert thumbnails_in(cache) == others.union(*shown.values())

    leave_in(cache, "thumbnails", "ab/of_no_collection.jpg")
    quick.remove(files[0])
    assert_gone(files[0])
    quick.remove("mug")
    assert_gone("mug")
    os.remove(files[1])
    quick.ingest("photos", prune=True, confirm=True)
    assert_gone(files[1])
    picture(99).save(files[2])
    quick.ingest(files[2])
    assert_gone(files[2])
    quick.delete()
    assert thumbnails_in(cache) == others


def test_thumbnails_go_when_a_copy_is_pruned(cache, quick, tmp_path):
    files = [str(file) for file in save_pictures(tmp_path / "photos", 8)]
    quick.ingest("photos")
    with hvdb.open("backup") as backup:
        quick.copy_to(backup)
        quick.remove(files[0])
        kept, _ = backup.thumbnail(files[1]), backup.thumbnail(files[0])
        quick.copy_to(backup, prune=True)
    assert thumbnails_in(cache) == {kept}
