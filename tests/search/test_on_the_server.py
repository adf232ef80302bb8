"""What a server works out by itself gives the hits that Python does."""

import numpy as np
import pytest
from helpers import Factors, keys
from qdrant_client import QdrantClient

import hvdb
from hvdb import registry
from hvdb.arrays import unit
from hvdb.geometry import ball
from hvdb.ports import Points, VectorSpec


@pytest.fixture
def scored(qdrant):
    random = np.random.default_rng(0)
    vectors = {name: unit(random.normal(size=(200, 6))).astype(np.float32) for name in ("a", "b", "ball")}
    vectors["ball"] *= random.uniform(0, 1.4, (200, 1)).astype(np.float32)
    store = registry.open_store(qdrant().url, "test", hvdb.Connection())
    specs = {name: VectorSpec(6, "euclid" if name == "ball" else "cosine") for name in vectors}
    store.create(specs, hvdb.Layout(), {})
    store.upsert(Points(list(range(200)), [{}] * 200, vectors))
    return store, vectors


def test_candidates_are_chosen_by_a_weighted_sum(scored):
    store, vectors = scored
    a, b = vectors["a"], vectors["b"]
    sums = (0.8 * a @ a[150] + 0.2 * b @ b[151])[:100]
    chosen = store.best_by_sum(list(range(100)), [("a", a[150], 0.8), ("b", b[151], 0.2)], 10)
    assert sums[chosen] == pytest.approx(np.sort(sums)[::-1][:10], abs=2e-3)


def test_candidates_are_chosen_by_their_distance_in_a_ball(scored):
    store, vectors = scored
    points = vectors["ball"]
    for query in points[150:155]:
        distances = ball.pairwise_distance(query[None], points[:100], 0.5)[0]
        assert (
            store.best_in_ball(list(range(100)), "ball", query, 0.5, 30)
            == np.argsort(distances)[:30].tolist()
        )


def test_a_blend_fetches_only_the_vectors_that_the_server_chose(server, tmp_path):
    factors = Factors(count=400)
    with hvdb.open(server.url) as served, hvdb.open(QdrantClient(":memory:")) as local:
        for photos in (served, local):
            factors.fill(photos, tmp_path)
        server.requests.clear()
        found, expected = (
            keys(photos.search(id="p0", notion={"color": 3, "shape": 1}, rerank="none"))
            for photos in (served, local)
        )
    assert found == expected
    assert sum(len(body["ids"]) for _, body in server.requests if "ids" in body) < 100


@pytest.mark.parametrize("seed", range(2))
def test_groups_past_the_first_round(qdrant, seed, tmp_path):
    """The nearest 450 have one value. The others have spellings, lists, blanks and the query's value."""
    random = np.random.default_rng(seed)
    vectors = unit(np.eye(1, 8) + np.linspace(0, 2, 600)[:, None] * unit(random.normal(size=(600, 8))))
    rare = ["red", "Red", "blue", "green", "", "teal;red", "teal", "pink;grey", "grey", "own", *"abcdefgh"]
    values = ["own", *["common"] * 450, *random.choice(rare, 149)]
    rows = [{"id": f"p{n}", "tags": [*filter(None, value.split(";"))]} for n, value in enumerate(values)]
    with hvdb.open(qdrant().url) as served, hvdb.open(tmp_path / "db") as embedded:
        for photos in (served, embedded):
            photos.ingest_vectors(vectors.astype(np.float32), hvdb.Metadata(rows, "id"))
        for k in (3, 8, 30):
            found, expected = (photos.search(id="p0", group_by="tags", k=k) for photos in (served, embedded))
            assert keys(found) == keys(expected)
            assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=1e-3)
