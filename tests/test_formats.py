"""What a release stored opens in every later one, and what a later one stored is refused."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import PIXELS, ROOT, everything, keys, picture, save_pictures
from safetensors.numpy import load_file, save_file

import hvdb
from hvdb.errors import FormatError

VERSIONS = sorted((ROOT / "tests/fixtures").glob("format-*"))


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, db):
    with tarfile.open(request.param / "collection.tar.xz") as archive:
        archive.extractall(db, filter="data")
    return request.param


def test_old_collections_notions_and_bundles_open_whole(stored, db, tmp_path):
    expected = json.loads((stored / "hits.json").read_text())
    with hvdb.open(db, model=stored / "bundle") as photos:
        for notion, hits in expected.items():
            options = {"notion": notion} if notion else {"rerank": "none"}
            assert keys(photos.search(id="000", k=5, **options)) == hits
        assert keys(photos.search(id="000", notion=stored / "red.notion", k=5)) == expected["red"]
        assert sorted(everything(photos, ["kind=odd", "stock<6", "added>=2024-01-03"])) == ["003", "005"]
        assert photos.search(picture(7))[0].id == "007"
        (new,) = save_pictures(tmp_path / "new", 1, start=99)
        photos.ingest(new)
        assert str(new) in keys(photos.search(id="000", notion="ball", k=20))


def test_a_collection_of_format_2_opens_whole(db, tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/collection-2/collection.tar.xz") as archive:
        archive.extractall(db, filter="data")
    with hvdb.open(db, model=PIXELS) as photos:
        info = photos.info()
        assert (info.points, info.parts, list(info.folders.values())) == (6, 8, [["*.tmp"]])
        assert [Path(part.path).name for part in photos.parts("mug")] == ["0.jpg", "1.jpg", "2.jpg"]
        assert (photos.get("cap").path, list(everything(photos, "tags=sale"))) == (None, ["mug"])
        assert (
            photos.search(hvdb.read_image(save_pictures(tmp_path, 1, 2)[0], 2), notion="red")[0].id == "mug"
        )
        five = hvdb.read_image(save_pictures(tmp_path, 1, 5)[0], 2)
        assert Path(photos.search(five)[0].path).name == "5.jpg"
        photos.remove("cap")  # any writer finishes the swap
        assert Path(photos.search(five)[0].path).name == "6.jpg"
        assert photos.check().problems == []


def test_a_collection_and_a_notion_of_format_3_open_whole(db):
    folder = ROOT / "tests/fixtures/collection-3"
    saved = json.loads((folder / "saved.json").read_text())
    with tarfile.open(folder / "collection.tar.xz") as archive:
        archive.extractall(db, filter="data")
    with hvdb.open(db) as photos:
        assert list(photos.notion("tints").added) == saved["added"] != []
        assert {tag.id: tag.tag for tag in photos.tags("tints")} == saved["tags"]
        hits = photos.search(id="cat-purple", notion="tints")
        assert {hit.id: hit.score for hit in hits} == pytest.approx(saved["hits"], abs=1e-3)
        assert [part.region and list(part.region) for part in photos.parts("wide")] == saved["regions"]
        assert photos.search(text="zanzibar")[0].id == "wide"
        assert photos.check().problems == []


def test_newer_formats_are_refused(stored, db, tmp_path):
    bundle = shutil.copytree(stored / "bundle", tmp_path / "bundle")
    for file in (bundle / "manifest.json", db / "collections/default/documents/record"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    tensors = load_file(stored / "red.notion")
    header = json.loads(tensors["header"].tobytes()) | {"format": 99}
    save_file(tensors | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}, "newer.notion")
    save_pictures(tmp_path / "a", 1)
    for attempt in (
        hvdb.open(db).info,
        lambda: hvdb.open(db).check(repair=True),
        lambda: hvdb.Notion.load("newer.notion"),
        lambda: hvdb.open("other", model=bundle).ingest("a"),
    ):
        with pytest.raises(FormatError, match=r"format 99.*Upgrade hvdb"):
            attempt()


def test_the_fingerprint_of_lite_is_fixed():
    """Collections made with `lite` would be refused if it changed."""
    from hvdb import registry
    from hvdb.ports import Runtime

    assert registry.open_encoder("lite", Runtime()).info.fingerprint == "94cb8a361a46b8bc0a74c94b06495bda"
