"""Copies and backups."""

import numpy as np
import pytest
from helpers import PIXELS, Factors, ingest_array, save_pictures

import hvdb
from hvdb import Connection
from hvdb.errors import ConflictError, InputError, StoreError

pytestmark = pytest.mark.usefixtures("no_backoff")


@pytest.fixture
def factors():
    return Factors(count=150)


def test_copy_there_and_back_resumes_and_searches_alike(catalogue, factors, server, tmp_path):
    factors.create(catalogue, "color", "loose", index=False)
    with hvdb.open(server.url, connection=Connection(batch_size=50)) as remote, hvdb.open("back") as back:
        upserts = iter([None])
        server.fault = lambda request: (
            next(upserts, "drop") if request == "PUT /collections/default/points" else None
        )
        with pytest.raises(StoreError):
            catalogue.copy_to(remote)
        server.fault = lambda request: None
        report = catalogue.copy_to(remote)
        assert (report.copied, report.unchanged) == (100, 50)
        remote.copy_to(back)
        assert [(each.name, each.indexed) for each in back.notions()] == [
            ("color", True),
            ("loose", False),
            ("shape", True),
        ]
        for notion in (None, "color", "loose"):
            original, copied = (
                each.search(id="p0", notion=notion, where="year>2003") for each in (catalogue, back)
            )
            assert [(hit.id, hit.payload) for hit in original] == [(hit.id, hit.payload) for hit in copied]
        catalogue.remove("p1")
        assert (
            catalogue.copy_to(back).extra,
            catalogue.copy_to(back, prune=True).removed,
            back.info().points,
        ) == (1, 1, 149)


def test_a_backup_is_whole_as_small_and_kept_current(catalogue, db, tmp_path):
    def results(photos):
        return [photos.search(id="p0", notion=notion, where="year>2003") for notion in (None, "color")]

    def blocks(folder):
        return sum(file.stat().st_blocks for file in folder.rglob("*"))

    leftover = tmp_path / "backup/collections/.default.partial"  # of a killed copy
    (leftover / "shard").mkdir(parents=True)
    with hvdb.open("backup") as backup:
        report = catalogue.copy_to(backup)
        assert (report.copied, report.unchanged, report.notions) == (150, 0, 2)
        assert results(backup) == results(catalogue)
        assert not leftover.exists()
        assert blocks(tmp_path / "backup") < 2 * blocks(db)
        backup.remove("p1")
        report = catalogue.copy_to(backup)
        assert (report.copied, report.unchanged) == (1, 149)


def test_copy_never_writes_into_another_collection(catalogue, tmp_path):
    with hvdb.open("other") as other:
        ingest_array(other, np.eye(48), tmp_path)
        with pytest.raises(ConflictError, match="another collection"):
            catalogue.copy_to(other)
    with pytest.raises(InputError, match="the same collection"):
        catalogue.copy_to(catalogue)


@pytest.mark.parametrize("flags", [[], ["--model", PIXELS]])
def test_an_emptied_source_never_empties_its_backup(cli, quick, tmp_path, flags):
    quick.ingest(save_pictures(tmp_path / "lib", 4))
    copy = ["copy", "--to", "backup", "--prune", "--json", *flags]
    cli(*copy)
    quick.remove("lib")
    assert "4 of the 4 assets in the destination would go" in cli(*copy, status=1).err
    assert cli("info", "--db", "backup", "--json").json["points"] == 4
    assert cli(*copy, "--yes").json["removed"] == 4
