"""Commands that are killed, or run out of disk."""

import os
import shutil
import signal

import pytest
from helpers import PIXELS, assert_whole, counts, everything, ingest_array, keys, save_pictures
from killing import run_until

from hvdb.errors import StoreError


@pytest.mark.parametrize(
    ("method", "calls", "sent"),
    [("_require_space", 2, signal.SIGKILL), ("index_field", 3, signal.SIGKILL), ("upsert", 1, signal.SIGINT)],
)
def test_a_killed_first_ingest_is_finished_by_the_next(cli, db, tmp_path, method, calls, sent):
    save_pictures(tmp_path / "a", 10)
    run_until(method, calls, "ingest", "a", "--model", PIXELS, sent=sent)
    cli("ingest", "a", "--model", PIXELS)
    assert_whole(db, 10)


@pytest.mark.parametrize("method", ["delete", "optimize"])
def test_a_killed_move_leaves_no_duplicate(quick, tmp_path, method):
    save_pictures(tmp_path / "a", 3)
    (tmp_path / "c.csv").write_text("path,stars\na/0.jpg,5")
    quick.ingest("a", metadata="c.csv")
    os.rename("a/0.jpg", "a/moved.jpg")
    run_until(method, 1, "ingest", "a")
    assert counts(quick.ingest("a")) == {"unchanged": 3}
    assert [hit.payload.get("stars") for _, hit in sorted(everything(quick).items())] == [None, None, 5]


@pytest.mark.parametrize("method", ["add_vector", "fill_vectors", "optimize"])
def test_a_killed_notion_is_searched_unindexed_and_then_finished(cli, demo, db, method):
    arguments = ["notion", "create", "--preset", "scenes"]
    run_until(method, 1, *arguments)
    assert not demo.notion("scenes").indexed
    before = keys(demo.search(text="space", notion="scenes", k=3, rerank="none"))
    cli(*arguments)
    assert keys(demo.search(text="space", notion="scenes", k=3, rerank="none")) == before
    assert_whole(db, 48)


def test_a_nearly_full_disk_stops_before_writing(catalogue, factors, tmp_path, monkeypatch):
    real = shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: real(path)._replace(free=50 << 20))
    with pytest.raises(StoreError, match="nearly full"):
        ingest_array(catalogue, factors.vectors[:5], tmp_path, first=1000)
    assert (catalogue.info().points, len(catalogue.search(id="p0"))) == (600, 10)


def test_a_nearly_full_disk_still_lets_things_be_removed(catalogue, db, monkeypatch):
    real = shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: real(path)._replace(free=50 << 20))
    assert catalogue.remove("p0", "p1") == 2
    catalogue.delete_notion("color")
    assert_whole(db, 598)
