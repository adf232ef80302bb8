"""Embedded collections on disks that are nearly full, small or read-only."""

import shutil
import subprocess

import pytest
from stores import sample
from stores.sample import IDS, KEPT, assert_right_answers, opened

from hvdb.errors import StoreError


def test_deletes_work_when_writes_are_refused(sound, monkeypatch):
    real = shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: real(path)._replace(free=10 << 20))
    with opened(sound) as store:
        with pytest.raises(StoreError, match="nearly full"):
            store.upsert(sample.points([3]))
        assert_right_answers(store)
        store.delete(IDS[:2])
        store.drop_vector("ball")
        store.delete_document("notion.colors")
        store.optimize(even_if_small=True)
        assert store.find_damage() == []
        assert (store.count(), list(store.vectors())) == (len(KEPT) - 2, ["image"])
        assert list(store.documents()) == ["record"]
        store.drop()
        assert store.collections() == []


FILL = """
def leave_free(size):
    (db / "filler").unlink(missing_ok=True)
    with (db / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(db).free - size)
"""


def test_a_disk_that_fills_up(sound, on_mount):
    code = """
with opened(db) as store:
    assert_right_answers(store)
    store.close()
    leave_free(0)
    assert_right_answers(store)
    with pytest.raises(StoreError, match="nearly full"):
        store.delete(IDS[:2])
    leave_free(10 << 20)
    store.delete(IDS[:2])
    store.drop_vector("ball")
    store.delete_document("notion.colors")
    assert store.find_damage() == []
    assert sorted(stored_numbers(store, ["image"])) == KEPT[2:]
    leave_free(0)
    store.delete_document("record")
    store.drop()
    assert store.collections() == []
"""
    on_mount("mount -t tmpfs -o size=150m none $MOUNT; cp -r --sparse=always sound/* $MOUNT", FILL + code)


def test_no_false_alarm_where_edges_writes_change_no_times(sound, on_mount):
    """So it is on tmpfs. Changing a point moves it, and the next load finishes that in the old segment."""
    code = """
with opened(db) as store:
    for number in range(3):
        store.set_payloads(IDS[number:][:1], PAYLOADS[number:][:1])
        store.close()
        assert (store.count(), store.find_damage()) == (len(KEPT), [])
"""
    on_mount("mount -t tmpfs -o size=500m none $MOUNT; cp -r --sparse=always sound/* $MOUNT", code)


@pytest.mark.parametrize("megabytes", [8, 32, 64])
def test_a_sparse_copy_on_a_small_disk_in_memory(sound, on_mount, megabytes):
    """There, even reading a hole of a mapped file takes room, and the lack of it kills the process."""
    code = """
for _ in range(2):
    with opened(db) as store:
        assert_right_answers(store)
        assert store.find_damage() == []
"""
    on_mount(f"mount -t tmpfs -o size={megabytes}m none $MOUNT; cp -r --sparse=always sound/* $MOUNT", code)


@pytest.mark.parametrize("state", ["sealed", "unsealed", "without locks", "left by a kill"])
def test_a_read_only_mount_is_searched_and_copied(sound, on_mount, tmp_path, state):
    if state == "unsealed":
        sample.unseal(sound)
    elif state == "without locks":
        shutil.rmtree(sound / "locks")
    elif state == "left by a kill":
        code = "with opened(sys.argv[1]) as store: store.upsert(points(KEPT)); os.kill(os.getpid(), 9)"
        assert subprocess.run(sample.python(code, sound)).returncode == -9
    code = """
with opened(db) as store, opened("copy") as target:
    assert_right_answers(store)
    assert store.find_damage() == []
    for write in (
        lambda: store.upsert(points([3])),
        lambda: store.delete(IDS),
        lambda: store.drop_vector("ball"),
        lambda: store.write_document("record", b""),
        lambda: store.delete_document("record"),
        store.salvage,
        store.drop,
    ):
        with pytest.raises(StoreError, match="read-only"):
            write()
    assert store.clone_to(target)
"""
    on_mount(sample.READ_ONLY, code)
    with opened(tmp_path / "copy") as copy:
        copy.upsert(sample.points(KEPT[:5]))
        assert_right_answers(copy)


def test_a_read_only_view_takes_turns_with_a_writer(sound, on_mount):
    code = """
with opened(db) as reader, opened("sound") as writer:
    for deleted in range(3):
        assert_right_answers(reader, KEPT[deleted:])
        writer.delete([IDS[KEPT[deleted]]])
"""
    on_mount(sample.READ_ONLY, code)
