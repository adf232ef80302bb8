"""Searches through a graph, with and without quantization, against brute force."""

import json
from contextlib import closing

import numpy as np
import pytest
from more_itertools import chunked
from qdrant_edge import EdgeShard
from stores.sample import folder_of, opened, unseal

from hvdb import Layout
from hvdb.arrays import unit
from hvdb.filters import Between
from hvdb.ports import Points, VectorSpec

COUNT, SIZE, QUERIES = 6000, 128, 50


def make_vectors():
    """Clustered directions, and the same at all depths of a ball."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(120, SIZE))
    directions = unit(centres[random.integers(0, 120, COUNT)] + random.normal(size=(COUNT, SIZE)))
    radii = np.tanh(random.uniform(0.15, 0.73, (COUNT, 1)))
    return {"image": directions.astype(np.float32), "ball": (directions * radii).astype(np.float32)}


def recall(store, name, rows, first=0):
    """Of the ten nearest among the points from `first` on."""
    where = [Between(("n",), gte=first)] if first else []
    right = 0
    for query, found in zip(rows, store.search(name, rows[:QUERIES], 10, where), strict=False):
        nearest = first + np.argsort(np.linalg.norm(rows[first:] - query, axis=1))[:10]
        right += len(set(nearest.tolist()) & set(found.ids))
    return right / (10 * QUERIES)


def links(db, name):
    """HNSW's m in the vector's one graph."""
    (settings,) = db.rglob(f"vector_index-{name}/hnsw_config.json")
    return json.loads(settings.read_text())["m"]


@pytest.mark.parametrize("quantization", [None, "scalar", "binary"])
def test_a_graph_finds_the_nearest_points(tmp_path, monkeypatch, quantization):
    vectors = make_vectors()
    with opened(tmp_path) as store:
        store.create({"image": VectorSpec(SIZE, "cosine")}, Layout(quantization=quantization), {})
        store.index_field(("n",), "integer")
        for ids in chunked(range(COUNT), 1000):
            store.upsert(Points(ids, [{"n": n} for n in ids], {"image": vectors["image"][ids]}))
        store.optimize(even_if_small=True)
        store.add_vector("ball", VectorSpec(SIZE, "euclid"))  # as a notion's vector is: after the first graph
        for ids in chunked(range(COUNT), 1000):
            store.fill_vectors("ball", ids, vectors["ball"][ids])
        store.optimize(even_if_small=True)
        for name, rows in vectors.items():
            assert recall(store, name, rows) >= 0.99
            assert recall(store, name, rows, first=COUNT // 2) >= 0.99
            with monkeypatch.context() as patch:  # so that the filter counts as wide, and the graph is used
                patch.setattr("hvdb_qdrant.edge.nearest._SCANNED_MATCHES", 0)
                assert recall(store, name, rows, first=COUNT // 4) >= 0.99
        with monkeypatch.context() as patch:
            patch.setattr("hvdb_qdrant.edge.nearest._SCANNED_MATCHES", 0)
            assert recall(store, "ball", vectors["ball"], first=COUNT // 2) >= 0.99

    assert (links(tmp_path, "image"), links(tmp_path, "ball")) == (16, 48)
    assert any(tmp_path.rglob("vector_storage-image/quantized.data")) == bool(quantization)


def test_a_filter_that_rejects_all_near_points_of_a_ball_still_gives_the_nearest(tmp_path, monkeypatch):
    monkeypatch.setattr("hvdb_qdrant.edge.nearest._SCANNED_MATCHES", 0)
    ids = list(range(2400))
    on_a_line = np.linspace((0, 0), (0.9, 0), len(ids), dtype=np.float32)
    with opened(tmp_path) as store:
        store.create({"ball": VectorSpec(2, "euclid")}, Layout(), {})
        store.upsert(Points(ids, [{"n": n} for n in ids], {"ball": on_a_line}))
        (found,) = store.search("ball", on_a_line[:1], 10, [Between(("n",), gte=1200)])
        assert found.ids == ids[1200:1210]


def test_an_ordinary_graph_of_a_ball_is_left_unused_and_then_rebuilt(tmp_path):
    vectors = make_vectors()
    with opened(tmp_path) as store:
        store.create({"image": VectorSpec(SIZE, "cosine")}, Layout(), {})
        store.add_vector("ball", VectorSpec(SIZE, "euclid"))
        store.upsert(Points(list(range(COUNT)), [{}] * COUNT, vectors))
        store.close()
        with closing(EdgeShard.load(str(folder_of(tmp_path) / "shard"))) as shard:
            shard.optimize()
        unseal(tmp_path)
        assert (links(tmp_path, "ball"), recall(store, "ball", vectors["ball"])) == (16, 1)
        store.optimize(even_if_small=True)
        assert links(tmp_path, "ball") == 48


def test_a_server_is_asked_for_the_same(server):
    server.strict = {"search_max_oversampling": 8.0}
    with opened(server.url) as store:
        store.create({"image": VectorSpec(2, "cosine")}, Layout(quantization="binary"), {})
        store.add_vector("ball", VectorSpec(2, "euclid"))
        for name in ("image", "ball"):
            store.search(name, np.ones((1, 2), np.float32), 10)
    (graphs,) = (body["vectors"] for request, body in server.requests if request.startswith("PATCH"))
    assert graphs == {"ball": {"hnsw_config": {"m": 48}}}
    image, ball = (body["searches"][0]["params"] for _, body in server.requests if "searches" in body)
    assert (image["hnsw_ef"], ball["hnsw_ef"]) == (256, 1024)
    assert image["quantization"] == {"ignore": False, "rescore": True, "oversampling": 8.0}
    assert ball["quantization"]["ignore"]


@pytest.mark.parametrize("allows_exact", [True, False])
def test_a_server_scans_what_a_filter_leaves_of_a_ball(server, allows_exact):
    server.strict = {"search_allow_exact": allows_exact}
    with opened(server.url) as store:
        store.create({"image": VectorSpec(2, "cosine"), "ball": VectorSpec(2, "euclid")}, Layout(), {})
        store.index_field(("n",), "integer")
        for name in ("image", "ball"):
            store.search(name, np.ones((1, 2), np.float32), 10, [Between(("n",), gte=1)])
    asked = (body["searches"][0]["params"] for _, body in server.requests if "searches" in body)
    assert [each.get("exact", False) for each in asked] == [False, allows_exact]
