"""Exports that come back the same, and copies to another model."""

import csv

import numpy as np
import pytest
from helpers import ROOT, keys, picture, save_pictures
from hypothesis import given, settings
from hypothesis import strategies as st
from rows import make_attached

import hvdb
from hvdb import registry
from hvdb.catalogue.writing import guarded, without_guard
from hvdb.errors import ConflictError, InputError

AWKWARD = ["=1+1", "+44 20", "-x", "@me", "=it's'", "'=x'", "''-3", "''007", '="a" b', 'a,"b"\nc', "é😀"]


@pytest.fixture
def shop(quick, tmp_path):
    """Products with one photo or two, and with columns named like an export's own."""
    files = save_pictures(tmp_path / "photos", 2 * len(AWKWARD))
    rows = [
        {
            "sku": f"-s{number}",
            "images": [str(file) for file in files[2 * number : 2 * number + 2]],
            "note": note,
            "=head": -number,
            "part": f"part {number}",
            "id": f"0{number}",
            "tags": [note, "b, c"] if number % 2 else None,
            "price": number + 0.125,
            "sale": number > 4,
            "added": f"2024-03-{number + 1:02}",
        }
        for number, note in enumerate(AWKWARD)
    ]
    picture(99).save(tmp_path / "photos/loose.jpg")
    quick.ingest("photos", metadata=hvdb.Metadata(rows, "sku"))
    return quick


def described(photos):
    stamps = ("mtime_ns",)
    return [
        (part.id, part.path, part.payload | {"_hvdb": part.payload["_hvdb"] | dict.fromkeys(stamps)})
        for asset in photos.assets()
        for part in photos.parts(asset.id)
    ]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("'=+-@\"1a\t", max_size=5), st.booleans())
def test_a_guard_comes_off_exactly(text, in_csv):
    assert without_guard(guarded(text, in_csv=in_csv)) == text
    assert not guarded(text).startswith(("=", "+", "-", "@", "\t"))


def test_an_export_comes_back_the_same(cli, shop, db, tmp_path):
    assert [shop.get(f"-s{number}").payload["note"] for number in range(len(AWKWARD))] == AWKWARD
    for kind in ("csv", "jsonl", "parquet"):
        files = ["--vectors", "all.npy", "--metadata", f"all.{kind}"]
        assert cli("export", *files, "--json").json == {"assets": 12, "rows": 23, "dim": shop.info().dim}
        cli("ingest", *files, "--id-column", "id", "-c", kind)
        with hvdb.open(db, kind) as again:
            assert described(again) == described(shop)
            for query in (hvdb.Id("-s3"), "photos/5.jpg"):
                found, expected = (each.search(query, where="price>1") for each in (again, shop))
                assert [(hit.id, hit.path) for hit in found] == [(hit.id, hit.path) for hit in expected]
            assert again.check().is_sound
    with open("all.csv", newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    assert header[:3] == ["id", "part", "path"]
    risky = {cell for row in (header, *rows) for cell in row if cell.startswith(("=", "+", "-", "@"))}
    assert risky == {str(-number) for number in range(1, 11)}

    with open("mixed.csv", "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=";").writerows([header, *rows[::2], *rows[1::2]])
    with pytest.raises(InputError, match="must follow one another"):
        shop.ingest_vectors("all.npy", hvdb.Metadata("mixed.csv", "id"))
    (tmp_path / "catalog.csv").write_text("id,color\n1,red\n")
    cli("export", "--vectors", "other.npy", "--metadata", "catalog.csv", status=1)
    assert not list(tmp_path.glob("other.npy")) + list(tmp_path.glob(".*.partial"))


def test_vectors_through_a_notion_search_as_the_notion_does(catalogue, db):
    catalogue.export(vectors="v.npy", metadata="v.jsonl", notion="shape", where="year<2010")
    assert np.load("v.npy").shape == (300, catalogue.notion("shape").dim)
    with hvdb.open(db, "again") as again:
        again.ingest_vectors("v.npy", hvdb.Metadata("v.jsonl", "id"))
        expected = catalogue.search(id="p1", notion="shape", where="year<2010", rerank="none")
        assert keys(again.search(id="p1", rerank="none")) == keys(expected)


def test_an_attached_collection_can_be_exported(db):
    with make_attached() as theirs, hvdb.open(db) as mine:
        theirs.export(vectors="v.npy", metadata="v.parquet")
        mine.ingest_vectors("v.npy", hvdb.Metadata("v.parquet", "id"))
        found, expected = (each.search(id="4", where="info.color=red") for each in (mine, theirs))
        assert keys(found) == list(map(str, keys(expected)))


@pytest.fixture
def pixels(tmp_path, monkeypatch):
    """The example's encoder, as a second model that costs nothing."""
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info/entry_points.txt").write_text(
        "[hvdb.encoders]\npixels = pixel_encoder:PixelEncoder\n"
    )
    for folder in (tmp_path, ROOT / "examples"):
        monkeypatch.syspath_prepend(folder)
    registry._installed.cache_clear()
    yield "pixels:2"
    registry._installed.cache_clear()


def test_a_copy_to_another_model(cli, pixels, db, tmp_path, monkeypatch):
    files = save_pictures(tmp_path / "photos", 8)
    rows = [{"sku": f"s{n // 2}", "path": str(file), "stock": n // 2} for n, file in enumerate(files)]
    prompts = ["a red thing", "a blue thing", "a green thing"]
    with (
        hvdb.open(db, model=pixels) as old,
        hvdb.open(db, "new") as new,
        hvdb.open(db, "direct", model="lite") as direct,
    ):
        for each in (old, direct):
            each.ingest("photos", metadata=hvdb.Metadata(rows, "sku"), precision="fp32")
        old.create_notion("colors", prompts, embeddings=np.eye(3, old.info().dim), dim=2)
        old.store_tags("colors", "shade")
        direct.create_notion("colors", prompts, dim=2)

        monkeypatch.setenv("HVDB_MODEL", "lite")
        cli("copy", "--to-collection", "backup")
        assert cli("info", "-c", "backup", "--json").json["model"] == pixels

        move = ["copy", "--to-collection", "new", "--model", "lite", "--precision", "fp32", "--json"]
        files[3].rename("away.jpg")
        first = cli(*move, status=1).json
        assert (first["copied"], [each["path"] for each in first["failed"]]) == (6, [str(files[3])])
        (tmp_path / "away.jpg").rename(files[3])
        files[0].rename("away.jpg")  # done already, so it is not needed
        second = cli(*move).json
        assert (second["copied"], second["unchanged"], second["notions"]) == (2, 6, 1)

        for notion in (None, "colors"):
            found, expected = (each.search(id="s1", notion=notion) for each in (new, direct))
            assert [(hit.id, hit.path, hit.payload["stock"]) for hit in found] == [
                (hit.id, hit.path, hit.payload["stock"]) for hit in expected
            ]
        assert {hit.id: hit.payload["shade"] for hit in new.assets()} == {
            tag.id: tag.tag for tag in direct.tags("colors")
        }
        old.remove("s3")
        assert old.copy_to(new, model="lite", precision="fp32", prune=True).removed == 2
        assert new.check().is_sound and new.info().folders == old.info().folders
        with pytest.raises(ConflictError):
            old.copy_to(new)
