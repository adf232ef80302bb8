"""A collection that 0.1.0 made from photo files opens whole, and can be kept up to date."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from helpers import picture
from released.shop import ids, stored
from released_encoder import BATCH_SIZES, RUNTIMES

import hvdb

FIXTURE = Path(__file__).with_name("stored")
EXPECTED = json.loads((FIXTURE / "expected.json").read_text())
ROME = {"/photos/trips/rome/3.png", "/photos/trips/rome/4.png"}
FILTERS = {
    "color=blue": {"B-small", "B-large"},
    "color=grün": {"C"},
    "stock>0": {"007", "B-large"},
    "price<8": {"B-small"},
    "sale=true": {"007", "C"},
    "added=2024": {"007", "B-large"},
    "taken=2019-05": ROME,
    "camera=Pinhole": ROME,
    "folder=rome": ROME,
    "folder=été": {"/photos/trips/été/5.png"},
}


@pytest.fixture
def photos(db, tmp_path):
    """Its pictures are unpacked beside it, not at /photos, where it knows them."""
    with tarfile.open(FIXTURE / "photos.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with hvdb.open(db) as collection:
        yield collection
    shutil.rmtree(db)  # 260 MB, nearly all zeros, which pytest would keep


def assert_is_whole(photos):
    assert EXPECTED["fields"].items() <= photos.info().fields.items()
    assert EXPECTED["notion"].items() <= json.loads(json.dumps(photos.notion("look").summary())).items()
    for point in EXPECTED["points"]:
        hit = photos.get(point["id"])
        assert hit.path == point["path"]
        assert hit.payload | {"_hvdb": None} == point["payload"] | {"_hvdb": None}
        assert point["payload"]["_hvdb"].items() <= hit.payload["_hvdb"].items()
    for name, notion in {"plain": None, "look": "look"}.items():
        scores = {hit.id: hit.score for hit in photos.search(id="C", notion=notion, rerank="none")}
        known = {key: scores[key] for key in EXPECTED["searches"][name]}
        assert known == pytest.approx(EXPECTED["searches"][name], abs=2e-3)
    for where, keys in FILTERS.items():
        assert set(stored(photos, where)) == keys, where


def test_it_is_whole_when_opened_copied_and_added_to(photos, in_memory, tmp_path):
    assert photos.info().points == len(stored(photos)) == 7
    assert_is_whole(photos)
    assert set(ids(photos.search(tmp_path / "photos/shop/1.png", k=2))) == {"B-small", "B-large"}
    with hvdb.open(in_memory) as backup:
        assert photos.copy_to(backup).copied == 7
        assert_is_whole(backup)
        assert photos.copy_to(backup).unchanged == 7
    picture(50).save(tmp_path / "new.png")
    RUNTIMES.clear()
    assert photos.ingest(tmp_path / "new.png").added == 1
    assert {runtime.precision for runtime in RUNTIMES} == {"fp32"}
    assert photos.search(picture(50), notion="look")[0].id == str(tmp_path / "new.png")
    assert_is_whole(photos)


def test_its_pictures_are_known_in_another_folder(photos, tmp_path):
    folder = tmp_path / "photos"
    BATCH_SIZES.clear()
    report = photos.ingest(folder, metadata=hvdb.Metadata(folder / "catalog.csv", "sku"))
    assert not report.failed
    assert not BATCH_SIZES, "a known picture is not embedded again"
    for point in EXPECTED["points"]:
        new_path = str(folder / point["path"].removeprefix("/photos/"))
        hit = photos.get(new_path if point["id"] == point["path"] else point["id"])
        assert hit.path == new_path
        assert hit.payload | {"_hvdb": None} == point["payload"] | {"_hvdb": None}
    assert ids(photos.search(id="B-small", notion="look", k=1)) == ["B-large"]


def test_its_keys_and_folders_can_be_removed_and_its_notion_refitted(photos):
    assert photos.remove("B-small") == 1
    assert photos.remove("/photos/trips") == 3
    assert photos.index_notion("look").indexed
    assert set(ids(photos.search(id="C", notion="look"))) == {"007", "B-large"}
