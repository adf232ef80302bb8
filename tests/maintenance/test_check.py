"""Damage: what `hvdb check` finds and repairs, and what reaches a backup."""

import os
import shutil
from contextlib import closing

import numpy as np
import pytest
from helpers import PIXELS, everything, keys, picture, save_pictures
from stores import sample

import hvdb
from hvdb import registry
from hvdb.errors import ConflictError, DamageError, HvdbError
from hvdb.ports import Points, VectorSpec
from hvdb.schema.payload import point_id


def fill(photos, folder):
    save_pictures(folder / "lib", 8)
    rows = [{"sku": "mug", "image": ["lib/0.jpg", "lib/1.jpg"], "price": 5}]
    photos.ingest("lib", metadata=hvdb.Metadata(rows, "sku"))
    photos.create_notion("red", ["a", "b", "c"], embeddings=np.eye(12)[:3], method="svd")
    photos.close()


def answers(photos):
    """By path, as a repair cannot bring back an id that only a lost point had."""
    return [hit.path for notion in (None, "red") for hit in photos.search(picture(1), notion=notion, k=3)]


@pytest.fixture
def store(quick, db, tmp_path):
    fill(quick, tmp_path)
    with closing(registry.open_store(db, "default", hvdb.Connection())) as store:
        yield store


def test_a_sound_collection_passes_and_changed_photos_are_only_noted(cli, store):
    os.remove("lib/2.jpg")
    picture(50).save("lib/3.jpg")
    report = cli("check", "--json").json
    assert (report["sound"], report["points"], len(report["notes"])) == (True, 8, 2)


def wrong_notion_vectors(store):
    points = next(store.scroll(vectors=["image", "hvdb_notion_red"]))
    points.vectors["hvdb_notion_red"] *= -1
    store.upsert(points)


def no_vectors(store):
    points = store.retrieve([point_id("mug"), point_id("mug", 1)], vectors=["hvdb_notion_red"])
    store.upsert(Points(points.ids, points.payloads, points.vectors))


FAULTS = {
    "wrong or missing for 8 points": wrong_notion_vectors,
    "'red' is missing": lambda store: store.drop_vector("hvdb_notion_red"),
    "belongs to no notion": lambda store: store.add_vector("hvdb_notion_old", VectorSpec(2, "cosine")),
    "Points with no vector": no_vectors,
    "does not list": lambda store: store.delete_document("columns"),
    "list of columns is damaged": lambda store: store.write_document("columns", b"{"),
    "record is missing": lambda store: store.delete_document("record"),
    "lack some of their pictures": lambda store: store.delete([point_id("mug", 1)]),
}


@pytest.mark.parametrize("problem", FAULTS)
def test_each_kind_of_fault_is_found_and_repaired(cli, quick, store, problem):
    right = answers(quick)
    FAULTS[problem](store)
    assert problem in cli("check", status=1).out
    assert "is sound" in cli("check", "--repair", "--model", PIXELS).out
    assert answers(quick)[0] == right[0]
    assert (quick.info().parts, keys(everything(quick, "price=5").values())) == (8, ["mug"])


def test_a_lost_record_needs_the_model_named(cli, store):
    store.delete_document("record")
    assert "--model" in cli("check", "--repair", status=1).err


def test_a_vector_that_cannot_be_rebuilt_stays_a_problem_until_its_file_is_back(quick, store):
    no_vectors(store)
    os.rename("lib/0.jpg", "away.jpg")
    assert "Points with no vector" in quick.check(repair=True).problems[0]
    os.rename("away.jpg", "lib/0.jpg")
    quick.ingest("lib")
    assert (quick.check().problems, quick.search(picture(0))[0].id) == ([], "mug")


def truncate(path):
    os.truncate(path, min(path.stat().st_size, 4096) // 2)


@pytest.mark.parametrize("harm", [sample.delete, truncate, sample.zero])
def test_damage_to_any_file_gives_the_right_answer_or_an_error_and_is_repaired(quick, db, tmp_path, harm):
    """tests/stores harms every file. Here one of each name goes through the whole repair."""
    fill(quick, tmp_path)
    right = answers(quick)
    quick.close()
    files = [path.relative_to(db) for path in sorted(db.rglob("*")) if path.is_file()]
    by_name = {"a spare" if file.parent.name == "spares" else file.name: file for file in files}
    noticed = 0
    for number, file in enumerate(by_name.values()):
        copy = sample.copy(db, tmp_path / f"copy{number}")
        harm(copy / file)
        with hvdb.open(copy, model=PIXELS) as photos:
            try:
                assert answers(photos) == right, file
            except HvdbError:
                assert photos.check().problems, file
                noticed += 1
            assert photos.check(repair=True).problems == [], file
            assert photos.info().parts == 8, file
            assert photos.search(picture(1))[0].path == right[0], file
        shutil.rmtree(copy)
    assert noticed


def test_a_damaged_source_never_reaches_its_backup(quick, db, tmp_path):
    fill(quick, tmp_path)
    with hvdb.open("backup") as backup:
        quick.copy_to(backup)
        quick.close()
        for file in db.glob("collections/default/shard/segments/*/version.info"):
            file.unlink()
        with pytest.raises(DamageError):
            quick.copy_to(backup, prune=True)
        assert backup.info().parts == 8


def test_a_rotten_payload_is_not_sealed_in_and_does_not_spoil_the_backup(cli, quick, db, tmp_path):
    fill(quick, tmp_path)
    cli("ingest", *save_pictures(tmp_path / "later", 1, start=20))  # so its payload is not the one that rots
    cli("copy", "--to", "backup")
    sample.rot(db, next(db.rglob("payload_storage/page_0.dat")))
    for command in (["remove", "later/20.jpg"], ["copy", "--to", "backup"]):
        assert "page_0.dat has changed" in cli(*command, status=1).err
    assert "page_0.dat has changed" in cli("check", status=1).out
    assert cli("check", "--db", "backup", "--json").json["sound"]


def test_a_pruning_copy_mirrors_notions_parts_and_folders(quick, tmp_path):
    save_pictures(tmp_path / "old", 1, start=20)
    quick.ingest("old")
    quick.create_notion("gone", ["a", "b"], embeddings=np.eye(12)[:2], method="svd")
    with hvdb.open("backup") as backup:
        quick.copy_to(backup)
        fill(quick, tmp_path)
        quick.delete_notion("gone")
        quick.remove("old")
        quick.copy_to(backup)
        assert backup.info().notions == ["gone", "red"]
        report = quick.copy_to(backup, prune=True)
        assert (report.removed, report.notions_removed) == (1, 1)
        assert vars(backup.info()) == vars(quick.info()) | {"db": backup.location}
        assert (answers(backup), backup.check().problems) == (answers(quick), [])


@pytest.mark.parametrize(
    ("file", "is_lossy"), [("payload_storage/page_0.dat", True), ("version.info", False)]
)
def test_a_repair_that_loses_points_cannot_overwrite_the_backup(quick, db, tmp_path, file, is_lossy):
    fill(quick, tmp_path)
    with hvdb.open("backup") as backup:
        quick.copy_to(backup)
        quick.close()
        for path in db.glob(f"collections/default/shard/segments/*/{file}"):
            sample.zero(path)
        assert quick.check(repair=True).is_sound
        if is_lossy:
            with pytest.raises(ConflictError):
                quick.copy_to(backup, prune=True)
            quick.delete()
            backup.copy_to(quick)
        assert quick.copy_to(backup, prune=True).unchanged == 8
        assert quick.get("mug").payload["price"] == 5


def test_a_lost_notion_is_not_pruned_from_the_backup(quick, store):
    with hvdb.open("backup") as backup:
        quick.copy_to(backup)
        store.delete_document("notion.red")
        with pytest.raises(DamageError, match="belongs to no notion"):
            quick.copy_to(backup, prune=True)
