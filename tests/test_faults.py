"""Kills, full disks and other processes."""

import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import HVDB, counts, everything, ingest_array, keys, random_clip, save_pictures
from killing import run_until

import hvdb
from hvdb import registry
from hvdb.errors import StoreError
from hvdb.filters import HasVector, Not
from hvdb.ports import Points, VectorSpec
from hvdb_qdrant.sparse_files import copy_sparse


def assert_whole(db, points):
    with hvdb.open(db) as photos:
        notions = photos.notions()
        assert photos.info().points == points
    store = registry.open_store(db, "default", hvdb.Connection())
    assert set(store.vectors()) == {"image", *(notion.vector for notion in notions)}
    assert all(notion.indexed and not store.count([Not(HasVector(notion.vector))]) for notion in notions)
    store.close()


@pytest.mark.parametrize(
    ("method", "calls", "sent"),
    [("_require_space", 2, signal.SIGKILL), ("index_field", 3, signal.SIGKILL), ("upsert", 1, signal.SIGINT)],
)
def test_a_killed_first_ingest_is_finished_by_the_next(cli, db, tmp_path, method, calls, sent):
    save_pictures(tmp_path / "a", 10)
    run_until(method, calls, "ingest", "a", "--model", "lite", sent=sent)
    cli("ingest", "a", "--model", "lite")
    assert_whole(db, 10)


@pytest.mark.parametrize("method", ["delete", "optimize"])
def test_a_killed_move_leaves_no_duplicate(library, tmp_path, method):
    save_pictures(tmp_path / "a", 3)
    (tmp_path / "c.csv").write_text("path,stars\na/0.jpg,5")
    library.ingest("a", metadata="c.csv")
    os.rename("a/0.jpg", "a/moved.jpg")
    run_until(method, 1, "ingest", "a")
    assert counts(library.ingest("a")) == {"unchanged": 3}
    assert [hit.payload.get("stars") for _, hit in sorted(everything(library).items())] == [None, None, 5]


@pytest.mark.parametrize("method", ["add_vector", "fill_vectors", "optimize"])
def test_a_killed_notion_is_searched_unindexed_and_then_finished(cli, demo, db, method):
    arguments = ["notion", "create", "--preset", "scenes"]
    run_until(method, 1, *arguments)
    assert not demo.notion("scenes").indexed
    before = keys(demo.search(text="space", notion="scenes", k=3, rerank="none"))
    cli(*arguments)
    assert keys(demo.search(text="space", notion="scenes", k=3, rerank="none")) == before
    assert_whole(db, 48)


@pytest.mark.parametrize("change", ["add", "drop"])
@pytest.mark.parametrize("segments_reached", [1, 2])
def test_a_kill_inside_a_change_of_vectors_leaves_a_shard_that_opens(db, tmp_path, change, segments_reached):
    """The moment is too short to hit, so the files of before and after are mixed as a kill leaves them."""
    spec, vectors = VectorSpec(256, "cosine"), np.random.default_rng(0).random((2500, 256), np.float32)
    store = registry.open_store(db, "default", hvdb.Connection())
    store.create({"image": spec}, hvdb.Layout(), {})
    store.add_vector("old", spec)
    points = Points(list(range(2500)), [{}] * 2500, {"image": vectors, "old": vectors})
    store.upsert(points)
    store.optimize(even_if_small=True)
    shard, before = db / "collections/default/shard", tmp_path / "before"
    shutil.copytree(shard, before, copy_function=copy_sparse)
    store.add_vector("new", spec) if change == "add" else store.drop_vector("old")
    store.close()
    segments = sorted((before / "segments").iterdir())
    assert len(segments) == 2
    shutil.copy(before / "edge_config.json", shard)
    for unreached in segments[segments_reached:]:
        shutil.rmtree(shard / "segments" / unreached.name)
        unreached.rename(shard / "segments" / unreached.name)

    if change == "add":  # running the command again
        store.add_vector("new", spec)
        store.fill_vectors("new", points.ids, vectors)
    store.close()
    names = ["image", "old", "new"] if change == "add" else ["image"]
    assert set(store.vectors()) == set(names)
    assert len(store.retrieve(points.ids, vectors=names)) == 2500
    store.close()


def test_a_killed_export_is_never_used(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_CACHE", str(tmp_path / "cache"))
    model = random_clip(tmp_path / "model", layers=1)
    run_until("run", 1, "model", "export", model, owner=("hvdb_onnx.session", "Session"))
    assert not any(each["bundle"] for each in cli("model", "list", "--json").json)
    cli("model", "export", model)
    assert not list((tmp_path / "cache/models").glob(".*.partial"))


def test_a_nearly_full_disk_stops_before_writing(catalogue, factors, tmp_path, monkeypatch):
    real = shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: real(path)._replace(free=50 << 20))
    with pytest.raises(StoreError, match="nearly full"):
        ingest_array(catalogue, factors.vectors[:5], tmp_path, first=1000)
    assert (catalogue.info().points, len(catalogue.search(id="p0"))) == (600, 10)


def test_two_ingests_at_once_lose_nothing(demo, db, tmp_path):
    save_pictures(tmp_path / "a", 40)
    save_pictures(tmp_path / "b", 40, start=40)
    runs = [
        subprocess.Popen([*HVDB, "ingest", *folders], stdout=subprocess.DEVNULL) for folders in ("ab", "ba")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert_whole(db, 128)


def test_a_busy_writer_lets_a_search_in(catalogue, factors, tmp_path):
    search = subprocess.Popen([*HVDB, "search", "--id", "p0", "--json"], stdout=subprocess.PIPE)
    random = np.random.default_rng(0)
    for _ in range(5000):  # the writer never goes idle
        if search.poll() is not None:
            break
        ingest_array(catalogue, random.normal(size=(20, 48)), tmp_path, first=1000)
    assert search.poll() == 0
    assert len(json.loads(search.communicate()[0])["hits"]) == 10


def test_a_waiting_command_says_what_it_waits_for(catalogue, db):
    store = registry.open_store(db, "default", hvdb.Connection())
    with store.exclusive():
        waiting = subprocess.Popen(
            [*HVDB, "info"], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        )
        assert f"Waiting for the database: process {os.getpid()}" in waiting.stderr.readline()
        time.sleep(0.1)
        assert waiting.poll() is None
    assert waiting.wait() == 0
    waiting.stderr.close()
