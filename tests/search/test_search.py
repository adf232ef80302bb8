"""Search against brute force in NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import Factors, keys
from references import geoopt
from sklearn.linear_model import Ridge

import hvdb
from hvdb import HeadSettings, Id
from hvdb.arrays import unit
from hvdb.errors import InputError
from hvdb.geometry.rerank import HyperbolicReranker
from hvdb.geometry.scores import score_retrieval

QUERIES = range(20)


def cosines(notion, vectors):
    points = notion.project(vectors)
    return points[: len(QUERIES)] @ points.T


def assert_finds(photos, scores, allowed=slice(None), **options):
    found = photos.search_many([Id(f"p{query}") for query in QUERIES], **{"rerank": "none", **options})
    rows, hits_right = np.arange(scores.shape[1])[allowed], 0
    for query, hits in zip(QUERIES, found, strict=True):
        best = [row for row in rows[np.argsort(-scores[query][allowed])] if row != query][:10]
        # float16 may swap two that are all but tied.
        hits_right += sum(scores[query, int(hit.id[1:])] >= scores[query, best[-1]] - 2e-4 for hit in hits)
        np.testing.assert_allclose(
            [hit.score for hit in hits], [scores[query, int(hit.id[1:])] for hit in hits], atol=5e-3
        )
        assert {int(hit.id[1:]) for hit in hits} <= set(rows) - {query}
    assert hits_right >= 0.99 * 10 * len(QUERIES)


def test_every_kind_of_search_matches_brute_force(db, tmp_path):
    factors = Factors(count=4000)
    vectors, recent = factors.vectors, np.arange(4000) % 20 >= 15
    with hvdb.open(db) as photos:
        factors.fill(photos, tmp_path)
        color, shape = (cosines(photos.notion(name), vectors) for name in ("color", "shape"))
        loose = cosines(factors.create(photos, "color", "loose", index=False, method="svd"), vectors)
        basis = np.linalg.svd(factors.prompts["color"] - factors.prompts["color"].mean(axis=0))[2][:4].T
        rest = unit(vectors - vectors @ basis @ basis.T)
        for scores, options in [
            (vectors[:20] @ vectors.T, {}),
            (color, {"notion": "color"}),
            (loose, {"notion": "loose"}),
            (0.7 * color + 0.3 * shape, {"notion": ["color:7", "shape:3"]}),
            (rest[:20] @ rest.T, {"ignore": "color"}),
        ]:
            assert_finds(photos, scores, **options)
            assert_finds(photos, scores, recent, where="year>=2015", **options)


def test_a_hyperbolic_notion_scores_by_its_distance(catalogue, factors):
    notion = catalogue.train_notion("ball", "color", settings=HeadSettings(dim=4, steps=5)).notion
    points = torch.tensor(notion.project(factors.vectors), dtype=torch.float64)
    scores = -geoopt.PoincareBall(c=0.1).dist(points[:20, None], points[None]).numpy()
    assert_finds(catalogue, scores, notion="ball", rerank="hyperbolic")
    for options in (
        {"notion": ["ball", "color"]},
        {"ignore": "ball"},
        {"notion": "ball", "like": [Id("p1")]},
    ):
        with pytest.raises(InputError, match="hyperbolic"):
            catalogue.search(id="p0", **options)
    catalogue.export_notion("ball", "ball.notion")
    assert_finds(catalogue, scores, notion="ball.notion")


def test_a_notion_that_is_named_twice_has_both_weights(catalogue, factors):
    def hits(*notions):
        return [(hit.id, hit.score) for hit in catalogue.search(factors.vectors[0], notion=notions)]

    assert hits("color", "color") == hits("color")
    assert hits("color", "shape", "color:2") == hits("color:3", "shape")


def test_marks_are_a_ridge_regression(catalogue, factors):
    vectors = factors.vectors
    hits = catalogue.search(id="p0", like=[(Id("p1"), 2)], unlike=[(vectors[2], 0.5)], k=5)
    marked = unit(vectors[:3] - vectors.sum(axis=0) / 601)
    fitted = Ridge(0.4, fit_intercept=False).fit(marked, [1, 1, 0], sample_weight=[1, 2, 0.5])
    assert keys(hits) == [f"p{row}" for row in np.argsort(-fitted.predict(vectors)) if row > 1][:5]


def test_steering_by_words(cli, demo, demo_photos, tmp_path):
    query = demo_photos / "cat-red.jpg"
    steered = cli("search", query, "--like", "green:0.8", "--unlike", "red:0.5", "-k", 1, "--paths").out
    assert steered.strip().endswith("cat-green.jpg")
    (tmp_path / "p.txt").write_text("red\ngreen\nblue\nyellow\npurple\norange")
    assert "-red" in cli("search", query, "--prompts", "p.txt", "-k", 1, "--paths").out
    assert demo.info().notions == ["colors"]
    with pytest.raises(InputError, match="cancel"):
        demo.search(text="a cat", unlike=["a cat"])


def test_reranking_changes_the_order_for_the_better(catalogue, factors):
    def precision(**options):
        found = catalogue.search_many([Id(f"p{query}") for query in range(60)], k=80, **options)
        return np.mean(
            [
                hit.payload["color"] == f"color{factors.labels['color'][q]}"
                for q, hits in enumerate(found)
                for hit in hits
            ]
        )

    factors.create(catalogue, "color", "paper", method="indirect")
    assert precision(notion="paper") == precision(notion="paper", rerank="hyperbolic")
    assert precision(notion="paper") > precision(notion="paper", rerank="none") + 0.01


def test_reranking_on_real_clip_embeddings(shared):
    data = np.load(shared / "clip-b32/img_flowers102_test.npz")
    vectors, queries = unit(data["emb"].astype(np.float32)), np.arange(0, len(data["emb"]), 8)
    plain, reranked = (
        score_retrieval(vectors, data["labels"], queries=queries, reranker=r)
        for r in (None, HyperbolicReranker())
    )
    assert reranked.map_at_r > plain.map_at_r + 0.1


def test_the_reranker_follows_its_formula():
    directions = unit(np.random.default_rng(0).normal(size=(12, 5)))
    space, origin = (
        geoopt.Lorentz(k=torch.tensor(1.0, dtype=torch.float64)),
        torch.eye(6, dtype=torch.float64)[0],
    )
    points = space.expmap0(torch.tensor(np.pad(1.45 * directions, ((0, 0), (1, 0)))))
    centroids = []
    for direction in directions:
        total = sum(
            points[row] / (rank + 1) ** 0.5
            for rank, row in enumerate(np.argsort(-directions @ direction)[:8])
        )
        centroids.append(total / (-space.inner(None, total)).sqrt())

    def shared_depth(a, b):
        return float(space.dist(origin, a) + space.dist(origin, b) - space.dist(a, b)) / 2

    expected = [
        0.7 * shared_depth(centroids[0], centroids[i]) + 0.3 * shared_depth(points[0], points[i])
        for i in range(1, 12)
    ]
    np.testing.assert_allclose(
        1.45 * HyperbolicReranker()(directions[0], directions[1:]), expected, atol=1e-6
    )


def test_scores_never_rise_past_the_reranked_part_either(catalogue):
    for notion in (None, "color", ["color", "shape"]):
        hits = catalogue.search(id="p0", notion=notion, rerank="hyperbolic", k=400)
        assert len(set(keys(hits))) == 400
        assert (np.diff([hit.score for hit in hits]) <= 0).all()
    assert catalogue.search(id="p0", notion=["color", "shape"], where="year=1") == []


def test_threads_get_the_same_answers(anywhere, tmp_path):
    with hvdb.open(*anywhere) as photos:
        Factors(count=100).fill(photos, tmp_path, notions=["color"])

        def search(number):
            return keys(photos.search(id=f"p{number}", notion="color"))

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(search, range(24))) == list(map(search, range(24)))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"k": 10_001},
        {"notion": "color:-1"},
        {"notion": "color:nan"},
        {"rerank": "x"},
        {"notion": "color", "ignore": "color"},
    ],
)
def test_bad_options(catalogue, options):
    with pytest.raises(InputError):
        catalogue.search(id="p0", **options)
