"""Several commands at once on one database."""

import json
import os
import subprocess
import time

import numpy as np
from helpers import HVDB, assert_whole, ingest_array, save_pictures

import hvdb
from hvdb import registry


def test_two_ingests_at_once_lose_nothing(quick, db, tmp_path):
    quick.ingest(save_pictures(tmp_path / "first", 48, start=80))
    quick.create_notion("red", ["a", "b", "c"], embeddings=np.eye(12)[:3])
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
