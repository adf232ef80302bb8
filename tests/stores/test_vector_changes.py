"""A kill while a named vector is added or dropped."""

import shutil

import numpy as np
import pytest
from stores.sample import mark

import hvdb
from hvdb import registry
from hvdb.ports import Points, VectorSpec
from hvdb_qdrant.edge.sparse_files import copy_sparse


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
    log = shutil.copytree(shard / "wal", tmp_path / "log", copy_function=copy_sparse)
    store.close()
    shutil.rmtree(shard / "wal")
    log.rename(shard / "wal")
    segments = sorted((before / "segments").iterdir())
    assert len(segments) == 2
    shutil.copy(before / "edge_config.json", shard)
    mark(db, "unfinished-change")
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
