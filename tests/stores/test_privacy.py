"""Other users cannot read an embedded database, and no copy of one is left lying about."""

import stat
import subprocess

import pytest
from stores import sample
from stores.sample import KEPT, opened

from hvdb import Layout
from hvdb_qdrant.edge.scratch import scratch_folder

DYING = """
def die_at_the_event(event, arguments):
    if event == sys.argv[3] and sys.argv[4] in str(arguments[0]):
        os.kill(os.getpid(), 9)
sys.addaudithook(die_at_the_event)
with opened(sys.argv[1]) as source, opened(sys.argv[2]) as target:
    source.clone_to(target)
    target.drop()
"""


def mode(folder):
    return stat.S_IMODE(folder.stat().st_mode)


def test_new_existing_and_copied_databases_are_the_owners_alone(sound, tmp_path):
    sound.chmod(0o755)
    with opened(sound) as existing, opened(tmp_path / "copy") as copy, opened(tmp_path / "new") as new:
        assert existing.clone_to(copy)
        new.create(sample.SPECS, Layout(), {})
    assert [mode(tmp_path / name) for name in ("sound", "copy", "new")] == [0o700] * 3


def test_a_folder_that_holds_other_things_keeps_its_permissions(sound):
    (sound / "notes.txt").touch()
    for folder in (sound, sound / "collections"):
        folder.chmod(0o755)
    with opened(sound) as store:
        store.count()
    assert (mode(sound), mode(sound / "collections")) == (0o755, 0o700)


def test_a_folder_that_its_owner_made_read_only_stays_so(sound):
    sound.chmod(0o555)
    with opened(sound) as store:
        store.count()
    assert mode(sound) == 0o500
    sound.chmod(0o700)


def test_what_a_killed_index_build_leaves_goes_at_the_next_use(sound):
    shard = sample.folder_of(sample.mark(sound, "unfinished-build")) / "shard"
    (shard / "temp_segments").mkdir(exist_ok=True)
    left = sample.copy(next(shard.glob("segments/*")), shard / "temp_segments/builder")
    with opened(sound) as store:
        assert (store.count(), left.exists()) == (len(KEPT), False)


@pytest.mark.parametrize("moment", [("os.rename", "scratch"), ("shutil.rmtree", "default.deleted")])
def test_what_a_killed_copy_or_deletion_leaves_goes_at_the_next_use(sound, tmp_path, moment):
    target = tmp_path / "target"
    assert subprocess.run(sample.python(DYING, sound, target, *moment)).returncode == -9
    assert list(target.rglob("matrix.dat"))
    with opened(target) as store:
        store.create(sample.SPECS, Layout(), {})
    assert [each.name for each in (target / "collections").iterdir()] == ["default"]


def test_a_killed_readers_temporary_copy_goes_at_the_next_use(sound, on_mount):
    code = """
dying = python("with opened(sys.argv[1]) as store: store.count(); os.kill(os.getpid(), 9)", db)
assert subprocess.run(dying).returncode == -9
assert list(Path(os.environ["TMPDIR"]).rglob("edge_config.json"))
with opened(db) as store:
    assert_right_answers(store)
"""
    on_mount(sample.READ_ONLY, code)  # which requires that TMPDIR is empty afterwards


def test_a_copy_that_is_in_use_stays(sound):
    with scratch_folder(sound / "collections") as in_use, opened(sound) as store:
        assert store.count() == len(KEPT)
        assert in_use.exists()
