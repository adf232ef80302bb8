"""Damage to an embedded collection is noticed, is not made worse, and can be repaired."""

import json
import re
import shutil
import tarfile

import numpy as np
import pytest
from helpers import ROOT
from qdrant_edge import EdgeShard, UpdateOperation
from stores import sample
from stores.sample import IDS, INDEXED, KEPT, assert_right_answers, folder_of, opened, stored_numbers

from hvdb import Layout
from hvdb.errors import DamageError, FormatError
from hvdb.ports import Points, VectorSpec

IN_OPEN_SEGMENT = [n for n in KEPT if n >= INDEXED - 5]
IN_FROZEN_SEGMENT = [n for n in KEPT if n < INDEXED - 5]


def locate(db, name):
    """A file of the collection. `frozen/` and `open/` stand for the two segments."""
    first, _, rest = name.partition("/")
    if first not in ("frozen", "open"):
        return folder_of(db) / name
    marker = "id_tracker.mappings" if first == "frozen" else "mutable_id_tracker.mappings"
    return next(next(db.rglob(marker)).parent.glob(rest))


def listing(db):
    """Each file of the collection, with the marks that a write would change."""
    files = {file: file.stat() for file in folder_of(db).rglob("*") if file.is_file()}
    return {file: (status.st_ino, status.st_size, status.st_mtime_ns) for file, status in files.items()}


@pytest.mark.parametrize("harm", [sample.delete, sample.truncate, sample.zero])
def test_harm_to_any_file_gives_the_right_answers_or_a_clear_error(sound, tmp_path, harm):
    files = sorted(file.relative_to(sound) for file in sound.rglob("*") if file.is_file())
    spares = [file for file in files if "spares" in file.parts]
    refused = 0
    for file in (file for file in files if file not in spares[1:]):
        db = sample.copy(sound, tmp_path / "harmed")
        harm(db / file)
        before = listing(db)
        with opened(db) as store:
            try:
                assert_right_answers(store)
            except DamageError as error:
                refused += 1
                assert file.name in str(error)
                assert "hvdb check --repair" in error.for_command_line()
                assert listing(db) == before
        shutil.rmtree(db)
    assert refused > 80


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("frozen/version.info", sample.delete),
        ("open/version.info", sample.delete),
        ("open/version.info", sample.zero),
        ("frozen/id_tracker.mappings", sample.delete),
        ("open/mutable_id_tracker.mappings", sample.delete),
        ("open/mutable_id_tracker.mappings", sample.truncate),
        ("open/segment.json", sample.truncate),
        ("open/payload_storage/page_0.dat", sample.zero),
        ("open/payload_storage/tracker.dat", sample.zero),
        ("open/payload_index/*numeric/page_0.dat", sample.zero),
        ("open/vector_storage-image/vectors/chunk_0.mmap", sample.truncate),
        ("frozen/payload_index/*numeric/data.bin", sample.zero),
        ("frozen/vector_storage-image/matrix.dat", sample.zero),
        ("frozen/vector_storage-image/quantized.data", sample.truncate),
        ("frozen/vector_storage-ball/quantized.data", sample.zero),
        ("frozen/vector_index-image/graph.bin", sample.truncate),
        ("shard/edge_config.json", sample.delete),
    ],
)
def test_damage_is_noticed_without_a_seal_too(sound, name, harm):
    file = locate(sample.unseal(sound), name)
    segments = sorted(sound.glob("**/segments/*"))
    harm(file)
    with opened(sound) as store:
        with pytest.raises(DamageError):
            store.count()
        assert sorted(sound.glob("**/segments/*")) == segments
        assert store.find_damage()
        store.salvage()
        assert store.find_damage() == []
        assert set(IN_OPEN_SEGMENT if "frozen" in name else IN_FROZEN_SEGMENT) <= set(stored_numbers(store))


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("frozen/version.info", sample.delete),
        ("frozen/id_tracker.mappings", sample.truncate),
        ("open/mutable_id_tracker.mappings", sample.delete),
        ("frozen/vector_index-image/graph.bin", sample.zero),
        ("frozen/vector_storage-image/quantized.data", sample.truncate),
        ("open/payload_index/*color-map/page_0.dat", sample.zero),
        ("shard/edge_config.json", sample.zero),
        ("shard/wal/open-1", sample.truncate),
        ("documents/record", sample.delete),
        ("documents/notion.colors", sample.zero),
    ],
)
def test_a_repair_loses_nothing_that_has_a_spare_or_can_be_made_again(sound, name, harm):
    file = locate(sound, name)
    harm(file)
    with opened(sound) as store:
        before = listing(sound)
        (fault,) = store.find_damage()
        assert (file.name in fault, listing(sound)) == (True, before)
        kept = store.salvage().kept_in
        assert harm is sample.delete or list(sound.joinpath(kept).rglob(file.name))
        assert store.find_damage() == []
        assert_right_answers(store)
        assert sorted(store.distinct_values(("color",), 9)) == ["blue", "green", "red"]


@pytest.mark.parametrize(
    ("name", "left", "with_image"),
    [
        ("frozen/payload_storage/page_0.dat", IN_OPEN_SEGMENT, IN_OPEN_SEGMENT),
        ("open/payload_storage/page_0.dat", IN_FROZEN_SEGMENT, IN_FROZEN_SEGMENT),
        ("frozen/vector_storage-image/matrix.dat", KEPT, IN_OPEN_SEGMENT),
        ("open/vector_storage-image/vectors/chunk_0.mmap", KEPT, IN_FROZEN_SEGMENT),
    ],
)
def test_a_repair_keeps_all_that_the_damage_did_not_touch(sound, name, left, with_image):
    sample.zero(locate(sound, name))
    with opened(sound) as store:
        store.salvage()
        assert store.find_damage() == []
        assert sorted(stored_numbers(store, ["ball"])) == left
        assert sorted(stored_numbers(store, ["image"])) == with_image
        store.upsert(sample.points(KEPT))
        assert_right_answers(store)


@pytest.mark.parametrize("pattern", ["shard", "shard/segments", "shard/segments/*", "shard/wal", "documents"])
def test_a_lost_folder_is_noticed(sound, pattern):
    shutil.rmtree(next(folder_of(sound).glob(pattern)))
    with opened(sound) as store:
        with pytest.raises(DamageError):
            assert_right_answers(store)
        store.salvage()
        assert store.find_damage() == []
        store.upsert(sample.points(KEPT))
        assert store.count() == len(KEPT)


def test_one_changed_byte_is_found(sound):
    with locate(sound, "frozen/vector_storage-image/matrix.dat").open("r+b") as matrix:
        matrix.seek(500_001)
        matrix.write(b"\x7f")
    with opened(sound) as store, pytest.raises(DamageError, match=re.escape("matrix.dat has changed")):
        store.count()


def test_a_sound_collection_needs_no_repair(sound):
    with opened(sound) as store:
        assert (store.find_damage(), store.salvage().kept_in) == ([], None)
        assert_right_answers(store)


@pytest.mark.parametrize("is_sealed", [True, False])
def test_a_damaged_source_is_not_cloned(sound, tmp_path, is_sealed):
    with opened(sound) as source, opened(tmp_path / "first") as first, opened(tmp_path / "second") as second:
        assert source.clone_to(first)
        source.close()
        sample.delete(locate(sound if is_sealed else sample.unseal(sound), "open/version.info"))
        for target in (first, second):
            with pytest.raises(DamageError, match=re.escape("version.info is missing")):
                source.clone_to(target)
        assert_right_answers(first)
        assert second.collections() == []


WRITES = {
    "upsert": lambda store: store.upsert(sample.points(KEPT[:9])),
    "payloads": lambda store: store.set_payloads(IDS[:2], sample.PAYLOADS[:2]),
    "index": lambda store: store.index_field(("other",), "bool"),
    "add": lambda store: store.add_vector("new", VectorSpec(3, "euclid")),
    "fill": lambda store: (WRITES["add"](store), store.fill_vectors("new", IDS[:9], np.ones((9, 3)))),
    "drop": lambda store: store.drop_vector("ball"),
    "build": lambda store: (
        WRITES["add"](store),
        store.upsert(sample.points(KEPT)),
        store.optimize(even_if_small=True),
    ),
}


@pytest.mark.parametrize("write", WRITES)
def test_no_false_alarm_whatever_was_written_last(sound, write):
    """Edge replays its last operation each time that it loads a shard."""
    with opened(sound) as store:
        WRITES[write](store)
        for _ in range(2):
            store.close()
            assert (store.count(), store.find_damage()) == (len(KEPT), [])
    sample.unseal(sound)
    with opened(sound) as store:
        assert (store.find_damage(), store.count()) == ([], len(KEPT))


def test_no_false_alarm_on_an_empty_collection_or_empty_payloads(tmp_path):
    rows = sample.VECTORS["image"]
    with opened(tmp_path) as store:
        assert (store.find_damage(), store.salvage().kept_in) == ([], None)
        store.create({"image": sample.SPECS["image"]}, Layout(quantization="binary"), {})
        assert store.find_damage() == []
        store.index_field(("n",), "integer")
        store.upsert(Points(IDS, [{}] * len(IDS), {"image": rows}))
        store.optimize(even_if_small=True)
        store.upsert(Points(IDS[:1], [{}], {"image": rows[:1]}))
        store.delete(IDS)
        store.close()
        sample.unseal(tmp_path)
        assert (store.find_damage(), store.count()) == ([], 0)


def test_no_false_alarm_on_what_the_first_release_wrote(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format-1/collection.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with opened(tmp_path) as store:
        for _ in range(2):  # before it is sealed, and after
            assert store.find_damage() == []
            assert store.count() > 0


def test_no_false_alarm_after_a_program_that_knows_no_seal_has_written(sound):
    shard = EdgeShard.load(str(folder_of(sound) / "shard"))
    shard.update(UpdateOperation.delete_points(IDS[:1]))
    shard.close()
    (folder_of(sound) / "documents/notion.colors").unlink()
    (folder_of(sound) / "documents/record").write_bytes(b"new")
    with opened(sound) as store:
        for _ in range(2):
            assert (list(store.documents()), store.read_document("record")) == (["record"], b"new")
            assert (store.count(), store.find_damage()) == (len(KEPT) - 1, [])
    sample.zero(folder_of(sound) / "documents/record")
    with opened(sound) as store, pytest.raises(DamageError):  # it is sealed again
        store.read_document("record")


def test_a_newer_seal_is_refused(sound):
    (folder_of(sound) / "seal.json").write_text(json.dumps({"format": 99}))
    with opened(sound) as store, pytest.raises(FormatError, match="format 99"):
        store.count()
