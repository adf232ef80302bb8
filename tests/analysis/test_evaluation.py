"""Metrics, baselines and pictures."""

import shutil

import numpy as np
import pytest
import torch
from helpers import Factors
from PIL import Image
from pytorch_metric_learning.distances import CosineSimilarity
from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator
from pytorch_metric_learning.utils.inference import CustomKNN

import hvdb
from hvdb.arrays import unit
from hvdb.geometry import ball
from hvdb.geometry import scores as metrics
from hvdb.geometry.manifolds import manifold_of


@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_pytorch_metric_learning(seed, monkeypatch):
    monkeypatch.setattr(metrics, "_BLOCK_CELLS", 5000)
    random = np.random.default_rng(seed)
    labels = np.append(random.integers(25, size=200), [100, 101])
    vectors = unit(random.normal(size=(102, 6))[labels] + random.normal(size=(202, 6))).astype(np.float32)
    names = ("mean_average_precision_at_r", "precision_at_1", "r_precision", "mean_reciprocal_rank")
    reference = AccuracyCalculator(names, knn_func=CustomKNN(CosineSimilarity()), device=torch.device("cpu"))
    cases = [
        ({}, reference.get_accuracy(vectors, labels)),
        (
            {"queries": np.arange(50), "gallery": np.arange(50, 202)},
            reference.get_accuracy(vectors[:50], labels[:50], vectors[50:], labels[50:]),
        ),
    ]
    for split, expected in cases:
        ours = metrics.score_retrieval(vectors, labels, **split)
        assert [ours.map_at_r, ours.precision_at_1, ours.r_precision, ours.mrr] == pytest.approx(
            [expected[name] for name in names], abs=1e-5
        )
    order = np.argsort(-(vectors @ vectors.T), axis=1)[:, 1:5]
    can_match = np.bincount(labels)[labels] > 1
    assert metrics.score_retrieval(vectors, labels).recall[4] == pytest.approx(
        (labels[order] == labels[:, None]).any(axis=1)[can_match].mean()
    )


def test_eval_with_baselines(cli, db, tmp_path, monkeypatch):
    monkeypatch.setattr("hvdb.notions.indirect.MAX_STEPS", 120)
    factors = Factors(count=150, dim=16)
    with hvdb.open(db) as photos:
        factors.fill(photos, tmp_path, notions=())
        factors.create(photos, "color", dim=4)
    results = cli("eval", "--label", "color", "--notion", "color", "--baselines", "--json").json["results"]
    rows = {row["name"]: row for row in results if not row["rerank"]}
    of_prompts = {
        f"color: {name}" for name in ("PCA", "linear autoencoder", "nonlinear autoencoder", "InDiReCT")
    }
    assert rows.keys() == {"plain", "color", "random", "random transform", "oracle"} | of_prompts
    assert [row["name"] for row in results if row["rerank"]] == ["plain", "color"]
    assert (
        rows["random"]["map_at_r"]
        < rows["plain"]["map_at_r"]
        < rows["color"]["map_at_r"]
        < rows["oracle"]["map_at_r"]
    )
    assert rows["random"]["deviation"]["map_at_r"] > 0
    assert "MAP@R" in cli("eval", "--label", "shape", "--where", "year<2010").out
    assert "share a label" in cli("eval", "--label", "id", status=1).err


def test_labels_from_folders(library, demo_photos, tmp_path):
    for subject in ("cat", "coins"):
        (tmp_path / "a" / subject).mkdir(parents=True)
        for path in demo_photos.glob(f"{subject}-*"):
            shutil.copy(path, tmp_path / "a" / subject)
    library.ingest("a")
    scores = library.evaluate("folder")[0].scores
    assert (scores.queries, scores.precision_at_1) == (12, 1)


@pytest.mark.parametrize(("left", "top", "color"), [(30, 30, "red"), (180, 30, "green"), (180, 170, "blue")])
def test_saliency_finds_a_colour_patch(demo, demo_photos, left, top, color):
    image = Image.open(demo_photos / "cat-red.jpg").convert("L").convert("RGB")
    image.paste(color, (left, top, left + 115, top + 115))
    saliency = demo.explain(image, "colors").saliency
    is_patch = np.zeros(saliency.shape, bool)
    is_patch[2 * top : 2 * (top + 115), 2 * left : 2 * (left + 115)] = True  # the map is at twice the size
    assert saliency[is_patch].mean() > max(0.1, saliency[~is_patch].mean() + 0.2)


def test_pictures(cli, demo, demo_photos):
    query = demo_photos / "cat-green.jpg"
    for _ in range(2):  # its own picture may be written over
        cli("search", query, "--notion", "colors", "-k", 3, "--sheet", "sheet.png")
    sheet = np.asarray(Image.open("sheet.png"), float)
    by_notion, plain = sheet[40:190, 170:640], sheet[262:412, 170:640]
    assert (by_notion[..., 1] - by_notion[..., 0]).mean() > 50 > (plain[..., 1] - plain[..., 0]).mean()
    assert "a green object" in cli("explain", query, "--notion", "colors").out
    cli("plot", "--notion", "colors", "--label", "folder", "--out", "plot.jpg")
    assert all(np.asarray(Image.open(name)).std() > 3 for name in ("explain.png", "plot.jpg"))


def test_a_flattened_ball_fits_the_disk():
    points = ball.exp0(3 * np.random.default_rng(0).normal(size=(50, 8)), 0.3)
    assert 0.9 < np.linalg.norm(manifold_of(0.3).flatten(points), axis=1).max() < 1
    assert manifold_of(None).flatten(np.ones((1, 1))).shape == (1, 2)


def test_the_interval_of_a_sample_holds_the_whole_score_19_times_in_20(factors):
    ((whole,),) = metrics.score_queries(factors.vectors, [factors.labels["color"]], [None])
    samples = [whole.take(np.random.default_rng(seed).permutation(600)[:200]) for seed in range(400)]
    held = [
        abs(each.mean().map_at_r - whole.mean().map_at_r) <= each.margin(600).map_at_r for each in samples
    ]
    assert 0.91 < np.mean(held) < 0.98
