"""Whole jobs on real servers: over REST, over gRPC with TLS and a key, and on a cluster."""

import os

import pytest
from helpers import Factors, keys
from qdrant_client import QdrantClient
from qdrant_client import models as m
from real_qdrant import wait_until
from stores.test_recall import COUNT, SIZE, make_vectors, recall

import hvdb
from hvdb import registry
from hvdb.ports import Points, VectorSpec


def client_of(database):
    if isinstance(database, QdrantClient):
        return database
    return QdrantClient(database, api_key=os.environ.get("QDRANT_API_KEY"), check_compatibility=False)


def scores(hits):
    return [hit.score for hit in hits]


def test_a_copy_searches_like_its_source_and_comes_back_whole(on_a_server, tmp_path):
    factors = Factors(count=3000)
    with hvdb.open(tmp_path / "db") as source, hvdb.open(*on_a_server) as served:
        factors.fill(source, tmp_path)
        source.train_notion("ball", "color", settings=hvdb.HeadSettings(dim=8, steps=10))
        assert source.copy_to(served).copied == 3000
        for request in [
            {},
            {"notion": "color", "where": "year>2010"},
            {"notion": "ball"},
            {"notion": {"color": 3, "shape": 1}, "rerank": "none"},
            {"notion": "shape", "group_by": "shape", "rerank": "none"},
            {"ignore": "shape", "same": "year"},
        ]:
            found, expected = (each.search(id="p0", **request) for each in (served, source))
            assert scores(found) == pytest.approx(scores(expected), abs=3e-3), request
        assert served.values("color") == source.values("color")
        with hvdb.open(tmp_path / "back") as back:
            served.copy_to(back)
            assert source.copy_to(back).unchanged == 3000


def test_attach_index_and_detach(on_a_server):
    (database, name), factors = on_a_server, Factors(count=300)
    owner = client_of(database)
    owner.create_collection(name, {"clip": m.VectorParams(size=48, distance=m.Distance.COSINE)})
    owner.upload_collection(name, {"clip": factors.vectors}, ids=range(300), wait=True)
    before = owner.scroll(name, limit=300, with_vectors=True)
    with hvdb.open(database, name) as products:
        products.attach()
        factors.create(products, "color")
        unindexed = keys(products.search(id=0, notion="color"))
        assert products.index_notion("color").indexed
        assert keys(products.search(id=0, notion="color")) == unindexed
        products.detach()
    assert owner.scroll(name, limit=300, with_vectors=True) == before
    assert not owner.collection_exists(f"{name}__hvdb")


@pytest.mark.parametrize("quantization", [None, "scalar", "binary"])
def test_a_graph_finds_the_nearest_points(on_a_server, quantization):
    (database, name), vectors = on_a_server, make_vectors()
    owner, store = client_of(database), registry.open_store(*on_a_server, hvdb.Connection())
    store.create({"image": VectorSpec(SIZE, "cosine")}, hvdb.Layout(quantization=quantization), {})
    store.add_vector("ball", VectorSpec(SIZE, "euclid"))
    store.index_field(("n",), "integer")
    store.upsert(Points(list(range(COUNT)), [{"n": n} for n in range(COUNT)], vectors))
    owner.update_collection(  # so few points would get no graph, and be scanned
        name,
        optimizers_config=m.OptimizersConfigDiff(indexing_threshold=1),
        hnsw_config=m.HnswConfigDiff(full_scan_threshold=10),
    )
    wait_until(lambda: owner.get_collection(name).indexed_vectors_count >= 2 * COUNT)
    for vector, rows in vectors.items():
        assert recall(store, vector, rows) >= 0.99
        assert recall(store, vector, rows, first=COUNT // 2) >= 0.99
