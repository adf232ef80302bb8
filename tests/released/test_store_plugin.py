"""The main job runs on a store written for 0.1.0, which refuses all that is newer."""

import shutil

import numpy as np
import pytest
from helpers import picture, save_pictures
from released.shop import (
    MODEL,
    PRODUCTS,
    PROMPTS,
    catalogue,
    columns,
    fill,
    ids,
    photo,
    sku,
    stored,
    write_shop,
)
from released_encoder import BATCH_SIZES

import hvdb
from hvdb.arrays import unit


@pytest.fixture
def root(tmp_path):
    return write_shop(tmp_path)


@pytest.fixture
def photos(in_memory, root):
    with fill(in_memory, root) as collection:
        yield collection


def counts(report):
    assert not report.failed
    names = ("added", "updated", "moved", "unchanged", "removed")
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def embedding(number):
    """What the encoder makes of a product's picture."""
    return unit(np.asarray(picture(number).resize((4, 4))).reshape(-1) - 127.5)


def test_files_are_added_moved_edited_and_pruned(in_memory, root):
    folder = root / "photos"
    with hvdb.open(in_memory, model=MODEL) as photos:
        assert counts(photos.ingest(folder)) == {"added": 25}
        BATCH_SIZES.clear()
        assert counts(photos.ingest(folder)) == {"unchanged": 25}
        photo(root, 0).rename(folder / "moved.png")
        assert counts(photos.ingest(folder)) == {"moved": 1, "unchanged": 24}
        assert not BATCH_SIZES
        picture(99).save(photo(root, 1))
        photo(root, 2).unlink()
        assert counts(photos.ingest(folder, prune=True)) == {"updated": 1, "removed": 1, "unchanged": 23}
        assert set(stored(photos)) == set(map(str, folder.rglob("*.png")))
        assert photos.search(picture(99))[0].path == str(photo(root, 1))
        assert photos.remove(folder / "shoes") == 12
        assert photos.info().points == 12


def test_a_catalogue_gives_keys_and_columns_that_follow_a_move(photos, root):
    for number in PRODUCTS:
        hit = photos.get(sku(number))
        assert hit.path == str(photo(root, number))
        assert {name: hit.payload[name] for name in columns(number)} == columns(number)
    assert counts(photos.ingest(root / "photos", metadata=catalogue(root))) == {"unchanged": 25}
    moved = photo(root, 4).rename(root / "photos/moved.png")
    assert photos.ingest(root / "photos").moved == 1
    assert (photos.get("S04").path, photos.get("S04").payload["stock"]) == (str(moved), 4)
    assert photos.remove("S04") == 1


def test_a_changed_row_replaces_erases_and_keeps_columns(photos, root):
    (root / "catalog.csv").write_text("path,sku,stock,price\nphotos/hats/0.png,S00,50,\n")
    assert photos.ingest(root / "photos", metadata=catalogue(root)).updated == 1
    payload = photos.get("S00").payload
    assert (payload["stock"], payload.get("price"), payload["style"]) == (50, None, "hat")


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        ("style=hat", PRODUCTS[::2]),
        ("style=HAT,shoe", PRODUCTS),
        (["style!=hat", "stock<6"], [1, 3, 5]),
        ("stock=7,9", [7, 9]),
        ("price>=22.25", [22, 23]),
        ("price=2.25", [2]),
        ("sale=true", [0, 1, 2]),
        ("added=2024-01-05", [4]),
        ("added>2024-01-22", [22, 23]),
        ("folder=shoes", PRODUCTS[1::2]),
        (["width=96", "height<100", "stock<=1"], [0, 1]),
        (lambda payload: payload.get("stock") == 8, [8]),
    ],
)
def test_filters(photos, where, numbers):
    expected = set(map(sku, numbers))
    assert set(stored(photos, where)) == expected
    assert set(ids(photos.search(picture(99), k=50, notion="look", where=where))) == expected


def test_search_agrees_with_brute_force(photos):
    cosines = {sku(number): embedding(number) @ embedding(99) for number in PRODUCTS}
    hits = photos.search(picture(99), k=5, where="stock>=0")
    assert ids(hits) == sorted(cosines, key=cosines.get, reverse=True)[:5]
    assert [hit.score for hit in hits] == pytest.approx([cosines[hit.id] for hit in hits], abs=2e-3)


def test_pages_reach_each_point_once(photos):
    hits, cursor = photos.browse(limit=7)
    while cursor:
        page, cursor = photos.browse(limit=7, cursor=cursor)
        hits += page
    assert len(hits) == len(set(ids(hits))) == 25


def test_a_notion_is_indexed_refitted_replaced_and_deleted(photos, root):
    def assert_searches_by_its_matrix():
        notion = photos.notion("look")
        assert notion.indexed
        query = notion.project(embedding(99))
        cosines = {sku(number): notion.project(embedding(number)) @ query for number in PRODUCTS}
        hits = photos.search(picture(99), k=24, notion="look", rerank="none", where="stock>=0")
        assert {hit.id: hit.score for hit in hits} == pytest.approx(cosines, abs=1e-2)

    assert_searches_by_its_matrix()
    first_centre = photos.notion("look").centre
    new_files = save_pictures(root / "photos/new", 100, start=100)  # enough for a centre to be fitted
    photos.ingest(root / "photos")
    assert photos.search(picture(100), notion="look")[0].path == str(new_files[0])
    assert not np.allclose(photos.index_notion("look").centre, first_centre)
    assert_searches_by_its_matrix()
    photos.create_notion("look", PROMPTS[:3], method="adaptive", replace=True, index=False)
    assert len(photos.search(id="S00", notion="look")) == 10
    photos.index_notion("look")
    assert_searches_by_its_matrix()
    photos.delete_notion("look")
    assert photos.notions() == []


def test_a_hyperbolic_notion_is_trained_and_searched(photos):
    photos.train_notion("ball", "style", settings=hvdb.HeadSettings(dim=3, steps=3))
    photos.index_notion("ball")
    assert photos.search(picture(5), notion="ball")[0].id == "S05"


def test_duplicates(photos, root):
    (group,) = photos.duplicates()
    assert group.exact
    assert set(ids(group.members)) == {"S23", str(root / "photos/copy.png")}


def test_copies_go_to_a_folder_and_back_and_are_kept_current(photos, in_memory, tmp_path):
    with hvdb.open(tmp_path / "backup") as backup, hvdb.open(in_memory, "again") as again:
        assert photos.copy_to(backup).copied == backup.copy_to(again).copied == 25
        assert stored(again) == stored(photos)
        assert again.notion("look").indexed
        assert again.search(picture(5), notion="look")[0].id == "S05"
        photos.remove("S00")
        assert photos.copy_to(again).extra == 1
        report = photos.copy_to(again, prune=True)
        assert (report.copied, report.unchanged, report.removed, report.notions) == (0, 24, 1, 1)
        assert again.collections() == ["again", "default"]
        assert again.delete()
        assert photos.collections() == ["default"]


def test_two_rows_may_share_a_picture(in_memory, root):
    shutil.rmtree(root / "photos/shoes")
    (root / "catalog.csv").write_text("path,sku\nphotos/hats/0.png,small\nphotos/hats/0.png,large\n")
    with fill(in_memory, root) as photos:
        assert set(ids(photos.search(picture(0), k=2))) == {"small", "large"}


def test_vectors_made_elsewhere(in_memory, root):
    with hvdb.open(in_memory) as points:
        vectors = np.array([embedding(number) for number in PRODUCTS])
        assert counts(points.ingest_vectors(vectors, catalogue(root))) == {"added": 24}
        assert points.search(vectors[7])[0].id == "S07"
