"""The default notion: its safety, its file, its review, and teaching it with labels."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, Factors, ingest_array
from safetensors.numpy import load, save

import hvdb
from hvdb import Notion
from hvdb.arrays import unit
from hvdb.errors import FormatError, InputError
from hvdb.geometry.scores import score_retrieval
from hvdb.notions.fitting import Recipe, fit_notion
from hvdb.notions.teaching import match_labels
from hvdb.schema.notion import FORMAT

FORMAT_2 = ROOT / "tests/fixtures/notion-2"


def header(notion):
    return json.loads(load(notion.to_bytes())["header"].tobytes())


def test_naming_two_of_six_values_keeps_what_plain_search_finds(factors):
    def first_hits(points):
        return score_retrieval(points, factors.labels["shape"]).precision_at_1

    prompts = factors.prompts["shape"][:2].astype(np.float32)
    balanced, adaptive = (
        fit_notion("x", ("a", "b"), prompts, factors.vectors, Recipe(method)).project(factors.vectors)
        for method in ("balanced", "adaptive")
    )
    assert first_hits(balanced) >= first_hits(factors.vectors) - 0.01 > first_hits(adaptive) + 0.2


@pytest.mark.parametrize("method", [None, "svd"])
@pytest.mark.parametrize("count", [20, 200])
def test_two_prompts_give_a_ranking(db, tmp_path, method, count):
    factors = Factors(count=count)
    with hvdb.open(db) as photos:
        factors.fill(photos, tmp_path, notions=())
        photos.create_notion("two", ["a", "b"], embeddings=factors.prompts["color"][:2], method=method)
        assert len({round(hit.score, 5) for hit in photos.search(id="p0", notion="two", rerank="none")}) == 10


def test_prompts_on_the_spot_rank_as_the_saved_notion(demo, demo_photos):
    query, prompts = demo_photos / "cat-red.jpg", ROOT / "examples/colors.txt"
    on_the_spot, saved = (
        {hit.id: hit.score for hit in demo.search(query, k=24, rerank="none", **choice)}
        for choice in ({"prompts": prompts}, {"notion": "colors"})
    )
    assert on_the_spot == pytest.approx(saved, abs=0.002)  # the saved notion's vectors are float16


@pytest.mark.parametrize("name", ["flat", "tree"])
def test_files_of_format_2_project_as_they_did(name):
    """These files are never made again: they stand for what users have stored."""
    notion, expected = Notion.load(FORMAT_2 / f"{name}.notion"), np.load(FORMAT_2 / "points.npz")
    points = notion.project(expected["embeddings"])
    np.testing.assert_allclose(points, expected[name], atol=1e-5)
    np.testing.assert_allclose(notion.manifold.scores(points, points), expected[f"{name}_scores"], atol=1e-3)
    assert header(notion)["format"] == FORMAT
    assert Notion.from_bytes(notion.to_bytes(), name).projects_like(notion)
    assert not replace(notion, head=replace(notion.head, bias=2 * notion.head.bias)).projects_like(notion)
    tensors = load(notion.to_bytes())
    for damaged in (
        tensors | {"head.bias": tensors["head.bias"][:-1]},
        tensors | {"head.anchors": tensors["head.anchors"] * np.nan},
        {key: value for key, value in tensors.items() if key != "head.weights"},
    ):
        with pytest.raises(FormatError, match="damaged"):
            Notion.from_bytes(save(damaged), name)


def test_a_review_counts_pictures_and_names_useless_prompts(db, tmp_path):
    factors = Factors(dim=256)
    shapes = factors.prompts["shape"]
    twin = unit(shapes[0] + 0.01 * shapes[1])
    with hvdb.open(db) as photos:
        factors.fill(photos, tmp_path, notions=())
        review = photos.review_notion(
            photos.fit_notion("x", [*factors.names("shape"), "twin"], embeddings=np.vstack([shapes, twin]))
        )
        nonsense = np.random.default_rng(1).normal(size=shapes.shape)
        blind = photos.review_notion(photos.fit_notion("y", factors.names("shape"), embeddings=nonsense))
    assert [review.pictures[f"shape{n}"] for n in range(1, 6)] == list(
        np.bincount(factors.labels["shape"])[1:]
    )
    assert (review.alike, review.warning) == ([("shape0", "twin")], None)
    assert "unlikely to do better than plain search" in blind.warning


def test_a_prompt_that_points_away_from_every_picture_matches_nothing(catalogue, factors):
    embeddings = np.vstack([factors.prompts["shape"], -factors.vectors.mean(axis=0)])
    notion = catalogue.fit_notion("x", [*factors.names("shape"), "away"], embeddings=embeddings)
    assert catalogue.review_notion(notion).unmatched == ["away"]


def test_the_command_says_how_the_notion_sees_the_collection(cli, demo):
    lines = cli("notion", "create", "again", "--prompts", ROOT / "examples/colors.txt").out.splitlines()
    assert lines[1] == "of 48  go to"
    assert sum(int(line.split()[0]) for line in lines[2:] if line[0].isdigit()) == 48


def test_labels_teach_what_the_prompts_left_out_and_survive_a_refit(db, tmp_path, factors):
    colors = factors.labels["color"]
    known = [f"Color{each}" if row < 150 else "" for row, each in enumerate(colors)]
    two = {"prompts": factors.names("color")[:2], "embeddings": factors.prompts["color"][:2]}
    with hvdb.open(db) as photos:
        ingest_array(photos, factors.vectors, tmp_path, known=known)
        alone, taught = photos.fit_notion("x", **two), photos.create_notion("x", **two, label="known")
        before, after = (
            score_retrieval(each.project(factors.vectors[150:]), colors[150:]).map_at_r
            for each in (alone, taught)
        )
        assert after > before + 0.2
        assert photos.index_notion("x").projects_like(taught)
        with pytest.raises(InputError, match="cannot learn from labels"):
            photos.fit_notion("x", **two, label="known", method="svd")


def test_labels_find_their_prompts():
    prompts = ["a blue car", "a navy blue car", "an orange car"]
    found = match_labels(["BLUE", "Navy-Blue", "orange", "navy", "a blue car"], prompts)
    assert found == {"BLUE": 0, "Navy-Blue": 1, "orange": 2, "a blue car": 0}


def test_values_come_from_columns(catalogue):
    prompts = catalogue.prompts_from("Color", templates="a {} thing")
    assert prompts.labels == tuple(f"a color{n} thing" for n in range(5))
    tree = catalogue.prompts_from("shape", "color")
    assert (len(tree.paths), tree.paths[0]) == (30, ("shape0", "color0"))
    assert tree.prompts.labels[0] == "a photo of shape0 color0"


def test_a_blend_and_an_unindexed_notion_match_brute_force(catalogue, factors):
    color, shape = (catalogue.notion(name).project(factors.vectors) for name in ("color", "shape"))
    loose = replace(catalogue.notion("color").unindexed(), name="loose")
    for query in range(5):
        for choice, scores in (
            ({"color": 0.7, "shape": 0.3}, 0.7 * color @ color[query] + 0.3 * shape @ shape[query]),
            (loose, color @ color[query]),
        ):
            hits = catalogue.search(id=f"p{query}", notion=choice, rerank="none")
            np.testing.assert_allclose([hit.score for hit in hits], np.sort(scores)[-2:-12:-1], atol=2e-3)
