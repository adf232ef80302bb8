"""Damage to an embedded collection is noticed, is not made worse, and can be repaired."""

import json
import re
import shutil
import subprocess
from contextlib import closing

import numpy as np
import pytest
from stores import sample
from stores.sample import IDS, INDEXED, KEPT, assert_right_answers, folder_of, opened, stored_numbers

from hvdb import Connection, Layout, registry
from hvdb.errors import DamageError, NewerFormatError, StoreError
from hvdb.ports import Points, VectorSpec
from hvdb_qdrant.edge.manifest import Manifest
from hvdb_qdrant.edge.sparse_files import copy_holes_too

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
    files.pop(folder_of(db) / "damage.json", None)
    return {file: (status.st_ino, status.st_size, status.st_mtime_ns) for file, status in files.items()}


@pytest.mark.parametrize("harm", [sample.delete, sample.truncate, sample.zero])
def test_harm_to_any_file_gives_the_right_answers_or_a_clear_error(sound, tmp_path, harm):
    files = sorted(file.relative_to(sound) for file in sound.rglob("*") if file.is_file())
    spares = [file for file in files if "spares" in file.parts]
    db, refused = sample.copy(sound, tmp_path / "harmed"), 0
    for file in (file for file in files if file not in spares[1:]):
        harm(db / file)
        before = listing(db)
        try:
            with opened(db) as store:
                assert_right_answers(store)
        except DamageError as error:
            refused += 1
            assert file.name in str(error)
            assert "hvdb check --repair" in error.for_command_line()
            assert listing(db) == before
            copy_holes_too(sound / file, db / file)  # nothing else has changed, so that is a fresh copy
            (folder_of(db) / "damage.json").unlink(missing_ok=True)
        else:
            shutil.rmtree(db)
            sample.copy(sound, db)
    assert refused > 80


HIDDEN_BY_EDGE = [
    ("frozen/version.info", sample.delete),
    ("open/version.info", sample.delete),
    ("frozen/id_tracker.mappings", sample.delete),
    ("open/mutable_id_tracker.mappings", sample.delete),
    ("open/mutable_id_tracker.mappings", sample.zero),
]
SHOWN_BY_THE_MANIFEST = [
    ("open/version.info", sample.zero),
    ("open/mutable_id_tracker.mappings", sample.truncate),
    ("open/mutable_id_tracker.versions", sample.truncate),
    ("open/payload_storage/page_0.dat", sample.zero),
    ("open/payload_storage/tracker.dat", sample.zero),
    ("open/payload_index/*numeric/page_0.dat", sample.zero),
    ("open/vector_storage-image/vectors/chunk_0.mmap", sample.truncate),
    ("frozen/payload_index/*numeric/data.bin", sample.zero),
    ("frozen/vector_storage-image/matrix.dat", sample.zero),
    ("frozen/vector_storage-image/quantized.data", sample.truncate),
    ("frozen/vector_storage-ball/quantized.data", sample.zero),
    ("frozen/vector_index-image/graph.bin", sample.truncate),
]


@pytest.mark.parametrize(
    ("marker", "name", "harm"),
    [
        *((marker, *case) for marker in (None, "unfinished-build") for case in HIDDEN_BY_EDGE),
        *(("unfinished-write", *case) for case in HIDDEN_BY_EDGE + SHOWN_BY_THE_MANIFEST),
    ],
)
def test_damage_is_noticed_after_a_kill_or_without_a_manifest(sound, marker, name, harm):
    file = locate(sample.mark(sound, marker) if marker else sample.unseal(sound), name)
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
        ("open/segment.json", sample.truncate),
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
    "name",
    [
        "frozen/payload_storage/page_0.dat",
        "frozen/vector_storage-image/matrix.dat",
        "frozen/vector_index-image/graph.bin",
        "open/payload_storage/page_0.dat",
        "open/payload_index/*color-map/page_0.dat",
        "open/vector_storage-image/vectors/chunk_0.mmap",
    ],
)
def test_a_repair_sets_a_damaged_segment_aside_and_keeps_the_others(sound, name):
    file = locate(sound, name)
    sample.zero(file)
    with opened(sound) as store:
        salvaged = store.salvage()
        assert salvaged.has_losses
        assert sound.joinpath(salvaged.kept_in, file.relative_to(folder_of(sound))).exists()
        assert store.find_damage() == []
        left = IN_OPEN_SEGMENT if "frozen" in name else IN_FROZEN_SEGMENT
        assert sorted(stored_numbers(store, sample.SPECS)) == left
        store.upsert(sample.points(KEPT))
        assert_right_answers(store)


def test_a_repair_needs_no_right_to_make_links(sound, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError("A required privilege is not held by the client")

    for call in ("os.symlink", "os.link"):
        monkeypatch.setattr(call, refuse)
    sample.zero(locate(sound, "open/payload_storage/page_0.dat"))
    with opened(sound) as store:
        store.salvage()
        assert sorted(stored_numbers(store, sample.SPECS)) == IN_FROZEN_SEGMENT
        store.drop_vector("ball")
        assert (list(store.vectors()), store.find_damage()) == (["image"], [])


@pytest.mark.parametrize("is_sealed", [True, False])
@pytest.mark.parametrize("moved", ["new", "shard", "rebuilt"])
def test_a_repair_that_is_killed_at_any_move_is_finished_by_the_next(sound, is_sealed, moved):
    code = """
def die_before_the_move(event, arguments):
    if event == "os.rename" and Path(arguments[0]).name == sys.argv[2]:
        os.kill(os.getpid(), 9)
sys.addaudithook(die_before_the_move)
with opened(sys.argv[1]) as store:
    assert store.find_damage()
    store.salvage()
"""
    if is_sealed:
        sample.zero(locate(sound, "open/payload_storage/page_0.dat"))
    else:
        sample.delete(locate(sample.unseal(sound), "open/version.info"))
    assert subprocess.run(sample.python(code, sound, moved)).returncode == -9
    with opened(sound) as store:
        assert store.find_damage()
        assert store.salvage().has_losses
        assert (sorted(stored_numbers(store, sample.SPECS)), store.find_damage()) == (IN_FROZEN_SEGMENT, [])
    assert len(list((sound / "collections").rglob("edge_config.json"))) == 1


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


def test_damage_that_was_found_stays_on_record_until_a_repair(sound):
    sample.rot(sound, locate(sound, "frozen/vector_storage-image/matrix.dat"))
    with opened(sound) as store:
        assert store.count() == len(KEPT)  # opening it does not read that file
        assert len(store.find_damage()) == 1
    with opened(sound) as store:
        for use in (store.count, lambda: store.delete(IDS[:1])):
            with pytest.raises(DamageError, match=re.escape("matrix.dat has changed")):
                use()
        store.salvage()
        assert sorted(stored_numbers(store, sample.SPECS)) == IN_OPEN_SEGMENT


@pytest.mark.parametrize("is_checked_first", [True, False])
def test_a_rotten_payload_reaches_no_backup_after_a_removal(sound, tmp_path, is_checked_first):
    sample.rot(sound, locate(sound, "frozen/payload_storage/page_0.dat"))
    with opened(sound) as store, opened(tmp_path / "backup") as backup:
        if is_checked_first:
            assert len(store.find_damage()) == 1
        for use in (lambda: store.delete(IDS[:1]), lambda: store.clone_to(backup)):
            with pytest.raises(DamageError, match=re.escape("page_0.dat has changed")):
                use()
            store.close()


def test_a_file_that_was_put_back_by_hand_costs_no_points(sound, pristine):
    file = locate(sound, "frozen/vector_storage-image/matrix.dat")
    sample.zero(file)
    with opened(sound) as store:
        assert store.find_damage()
        copy_holes_too(pristine / file.relative_to(sound), file)
        assert not store.salvage().has_losses
        assert_right_answers(store)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("open/payload_storage/page_0.dat", "upsert"),
        ("open/vector_storage-image/vectors/chunk_0.mmap", "add"),
        ("frozen/vector_storage-image/matrix.dat", "payloads"),
        ("frozen/vector_storage-image/matrix.dat", "fill"),
        ("frozen/vector_storage-image/matrix.dat", "build"),
    ],
)
def test_a_write_is_refused_if_it_would_seal_damage_in(sound, name, write):
    sample.rot(sound, locate(sound, name))
    with opened(sound) as store:
        for use in (lambda: WRITES[write](store), store.count):
            with pytest.raises(DamageError, match="has changed"):
                use()
        assert len(store.find_damage()) == 1


@pytest.mark.parametrize("write", ["upsert", "index", "fill", "build"])
def test_damage_done_beside_a_write_is_not_sealed_in(sound, write):
    with opened(sound) as store:
        WRITES[write](store)
        sample.zero(locate(sound, "frozen/vector_index-image/graph.bin"))
        store.close()
        with pytest.raises(DamageError, match=re.escape("graph.bin has changed")):
            store.count()


def as_a_newer_edge_wrote_it(db):
    for version in db.rglob("version.info"):
        version.write_text("0.99.0")
    Manifest(folder_of(db)).seal()
    return db


@pytest.mark.parametrize("state", ["sealed", "unsealed", "left by a kill"])
def test_data_from_a_newer_edge_is_called_that_and_is_not_repaired(sound, state):
    version = locate(sound, "open/version.info").read_text()
    as_a_newer_edge_wrote_it(sound)
    if state == "unsealed":
        sample.unseal(sound)
    elif state == "left by a kill":
        sample.mark(sound, "unfinished-write")
    with opened(sound) as store:
        for use in (store.count, store.find_damage):
            with pytest.raises(StoreError, match=r"is newer.*Upgrade qdrant-edge-py") as refusal:
                use()
            assert not isinstance(refusal.value, DamageError)
        assert store.salvage().kept_in is None
        for file in sound.rglob("version.info"):  # which stands for the upgrade
            file.write_text(version)
        Manifest(folder_of(sound)).seal()
        assert_right_answers(store)


def test_a_repair_moves_no_segment_while_edge_refuses_the_sound_ones(sound):
    sample.zero(locate(as_a_newer_edge_wrote_it(sound), "open/payload_storage/page_0.dat"))
    before = listing(sound)
    with opened(sound) as store, pytest.raises(StoreError, match="is newer"):
        store.salvage()
    assert listing(sound) == before


@pytest.mark.parametrize("name", ["open/segment.json", "shard/edge_config.json"])
def test_a_failure_to_load_that_no_checksum_explains_is_not_repaired(sound, name):
    sample.truncate(locate(sample.unseal(sound), name))
    with opened(sound) as store:
        with pytest.raises(StoreError, match="Edge cannot load"):
            store.find_damage()
        assert store.salvage().kept_in is None
    assert len(list(sound.rglob("version.info"))) == 2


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


def test_no_file_is_read_for_a_target_that_cannot_take_a_clone(sound, server):
    sample.delete(locate(sound, "open/version.info"))
    with opened(sound) as source, closing(registry.open_store(server.url, "test", Connection())) as target:
        assert not source.clone_to(target)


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


def test_no_false_alarm_on_the_half_made_segment_of_a_killed_index_build(sound):
    frozen = locate(sound, "frozen/version.info").parent
    half_made = sample.copy(frozen, frozen.with_name("00000000-0000-4000-8000-000000000000"))
    (half_made / "version.info").unlink()
    with opened(sample.mark(sound, "unfinished-build")) as store:
        assert store.find_damage() == []
        assert_right_answers(store)


def test_a_newer_manifest_is_refused(sound):
    (folder_of(sound) / "seal.json").write_text(json.dumps({"format": 3}))
    with opened(sound) as store:
        for use in (store.count, store.find_damage, store.salvage):
            with pytest.raises(NewerFormatError, match="format 3"):
                use()
