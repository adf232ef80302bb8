"""Databases as each format of the manifest left them: they open whole, and end up in today's format."""

import json
import shutil
import subprocess
import tarfile
from functools import cache

import pytest
from helpers import PIXELS, ROOT, everything, picture
from stores import sample
from stores.sample import folder_of, opened

import hvdb
from hvdb.errors import DamageError
from hvdb_qdrant.edge.manifest import FORMAT

FIXTURES = ROOT / "tests/fixtures"
SEALED = [(seal, state) for seal in ("seal-1", "seal-2") for state in ("closed", "killed")]

# Opens copy after copy in a child, which dies just before its Nth change to the collection's own folder.
DYING = """
import itertools
import hvdb_qdrant.edge

def die_at(step, db):
    changes = itertools.count(1)
    def watch(event, arguments):
        is_creating = event == "open" and arguments[2] & os.O_CREAT
        is_moving = event in ("os.rename", "os.remove") and os.path.exists(arguments[0])
        if (is_creating or is_moving) and Path(arguments[0]).parent == folder_of(db):
            if next(changes) == step:
                os.kill(os.getpid(), 9)
    sys.addaudithook(watch)
    with opened(db) as store:
        store.count()
    os._exit(0)

for step in itertools.count(1):
    db = copy(sys.argv[1], Path(sys.argv[2], f"killed-{step}"))
    if not (child := os.fork()):
        die_at(step, db)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -9:
        sys.exit(status)
"""


@pytest.fixture(scope="module")
def unpack(tmp_path_factory):
    """Most of an archive is zeros, which are quick to copy and to read as holes."""

    @cache
    def with_holes(archive):
        folder = tmp_path_factory.mktemp("stored")
        with tarfile.open(FIXTURES / f"{archive}.tar.xz") as files:
            files.extractall(folder / "dense", filter="data")
        sample.copy(folder / "dense", folder / "sparse")
        shutil.rmtree(folder / "dense")
        return folder / "sparse"

    return lambda archive, db: sample.copy(f"{with_holes(archive)}/.", db)


def assert_whole(db, seal, state):
    saved = json.loads((FIXTURES / seal / f"{state}.json").read_text())
    assert len(saved["tags"]) == (11 if state == "killed" else 12)
    with hvdb.open(db, model=PIXELS) as photos:
        assert {key: hit.payload["guess"] for key, hit in everything(photos).items()} == saved["tags"]
        for name, scores in saved["hits"].items():
            hits = photos.search(
                picture(1), k=12, **({"rerank": "none"} if name == "plain" else {"notion": name})
            )
            assert [hit.id for hit in hits] == list(scores)
            assert [hit.score for hit in hits] == pytest.approx(list(scores.values()), abs=1e-3)
        assert photos.check().problems == []


def assert_sealed(db):
    assert json.loads((folder_of(db) / "seal.json").read_text())["format"] == FORMAT
    assert not list(folder_of(db).glob("unfinished-*"))


@pytest.mark.parametrize(("seal", "state"), SEALED)
def test_a_stored_database_opens_whole(unpack, tmp_path, seal, state):
    db = unpack(f"{seal}/{state}", tmp_path)
    for _ in range(2):
        assert_whole(db, seal, state)
        assert_sealed(db)


@pytest.mark.parametrize(("seal", "state"), SEALED)
def test_its_checksums_still_count(unpack, tmp_path, seal, state):
    sample.zero(next(unpack(f"{seal}/{state}", tmp_path).rglob("payload_storage/page_0.dat")))
    sample.zero(folder_of(tmp_path) / "documents/record")
    with opened(tmp_path) as store:
        for use in (store.count, lambda: store.read_document("record")):
            with pytest.raises(DamageError):
                use()


@pytest.mark.parametrize("state", ["closed", "killed"])
def test_a_document_can_be_the_first_write(unpack, tmp_path, state):
    with opened(unpack(f"seal-1/{state}", tmp_path)) as store:
        store.write_document("record", store.read_document("record"))
    assert_whole(tmp_path, "seal-1", state)


def test_its_search_index_can_be_built(unpack, tmp_path):
    with opened(unpack("seal-1/closed", tmp_path)) as store:
        store.optimize(even_if_small=True)
    assert_whole(tmp_path, "seal-1", "closed")


def test_a_database_without_a_manifest_gets_one(unpack, tmp_path):
    with opened(unpack("format-1/collection", tmp_path)) as store:
        for _ in range(2):  # before it is sealed, and after
            assert store.find_damage() == []
            assert store.count() > 0
    assert_sealed(tmp_path)


def contents(store):
    documents = {name: store.read_document(name) for name in store.documents()}
    batches = list(store.scroll(vectors=list(store.vectors())))
    vectors = [{name: rows.tolist() for name, rows in batch.vectors.items()} for batch in batches]
    return documents, [batch.payloads for batch in batches], vectors


OLDER = ["format-1/collection", "seal-1/closed", "seal-1/killed"]


@pytest.mark.parametrize("archive", OLDER)
def test_a_kill_at_any_step_of_the_migration_loses_nothing(unpack, tmp_path, archive):
    stored = unpack(archive, tmp_path / "stored")
    with opened(sample.copy(stored, tmp_path / "whole")) as store:
        expected = contents(store)
    done = subprocess.run(sample.python(DYING, stored, tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    killed = list(tmp_path.glob("killed-*"))
    assert len(killed) > 3
    for db in killed:
        with opened(db) as store:
            assert (contents(store), store.find_damage()) == (expected, [])
        assert_sealed(db)


@pytest.mark.parametrize("archive", OLDER)
def test_an_older_database_is_read_on_a_read_only_disk(unpack, tmp_path, on_mount, archive):
    with opened(sample.copy(unpack(archive, tmp_path / "stored"), tmp_path / "whole")) as store:
        count = store.count()
    code = f"""
with opened(db) as store, opened("whole") as whole:
    assert (store.count(), store.find_damage()) == ({count}, [])
    for name in whole.documents():
        assert store.read_document(name) == whole.read_document(name)
    (found,), (expected,) = (each.scroll(vectors=list(whole.vectors())) for each in (store, whole))
    assert found.payloads == expected.payloads
    assert all(np.array_equal(found.vectors[name], rows) for name, rows in expected.vectors.items())
"""
    on_mount("mount --bind stored $MOUNT; mount -o remount,bind,ro $MOUNT", code)
