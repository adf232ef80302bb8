"""Fitting, storing and training notions."""

import numpy as np
import pytest
import torch
from helpers import Factors, ingest_array, keys

import hvdb
from hvdb import HeadSettings, Notion, Prompts
from hvdb.arrays import unit
from hvdb.errors import ConflictError, FormatError, InputError, ModelError, TrainingError
from hvdb.geometry.scores import score_retrieval
from hvdb.notions import indirect
from hvdb.notions.fitting import Recipe, fit_notion
from hvdb.notions.prompts import presets

PROMPTS = unit(np.random.default_rng(0).normal(size=(30, 20)))


def published_loss(prompts, matrix):
    rebuilt = torch.nn.functional.normalize(torch.nn.functional.normalize(prompts @ matrix) @ matrix.T)
    return torch.acos((prompts * rebuilt).sum(1)).mean()


def test_indirect_follows_the_published_method_in_torch(monkeypatch):
    matrix = torch.tensor(indirect.initial_matrix(20, 4, seed=3), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([matrix], lr=0.01)
    for _ in range(49):
        optimizer.zero_grad()
        published_loss(torch.tensor(PROMPTS), matrix).backward()
        optimizer.step()
    monkeypatch.setattr(indirect, "MAX_STEPS", 50)
    np.testing.assert_allclose(indirect.fit_indirect(PROMPTS, 4, seed=3), matrix.detach(), atol=1e-4)


def fitted(factors, images=slice(None), **recipe):
    return fit_notion(
        "x",
        tuple(factors.names("color")),
        factors.prompts["color"].astype(np.float32),
        factors.vectors[images],
        Recipe(**recipe),
    )


def test_each_method_beats_plain_search_and_adapting_beats_the_others(factors):
    def score(points):
        return score_retrieval(points, factors.labels["color"]).map_at_r

    scores = {
        method: score(fitted(factors, method=method).project(factors.vectors))
        for method in ("indirect", "svd", "adaptive")
    }
    assert score(factors.vectors) + 0.1 < min(scores.values())
    assert max(scores, key=scores.get) == "adaptive"


def test_seeds_centring_and_dimensions(factors):
    first, again, other = (fitted(factors, method="indirect", seed=seed, center=False) for seed in (1, 1, 2))
    assert np.array_equal(first.matrix, again.matrix)
    assert not np.allclose(first.matrix, other.matrix)
    np.testing.assert_allclose(
        first.project(factors.vectors), unit(factors.vectors @ first.matrix), atol=1e-6
    )
    np.testing.assert_allclose(fitted(factors).centre, factors.vectors.mean(axis=0), atol=1e-6)
    assert not fitted(factors, images=slice(3)).centre.any()
    assert (first.dim, fitted(factors, method="svd").dim, fitted(factors, dim=3).dim) == (128, 4, 3)


def test_presets_and_templates():
    wanted = {
        "colors",
        "materials",
        "patterns",
        "scenes",
        "lighting",
        "art-styles",
        "clothing-types",
        "vehicle-types",
    }
    assert wanted <= presets().keys()
    for name in presets():
        assert all(
            "car" in text and "{" not in text
            for group in Prompts.from_preset(name, "car").groups
            for text in group
        ), name
    assert Prompts.from_preset("Colours", "car").labels[:2] == ("a red car", "an orange car")
    with pytest.raises(InputError, match="where the value goes"):
        Prompts.from_templates("a car", ["red", "blue"])
    with pytest.raises(InputError, match="limit is 5,000"):
        Prompts.of(map(str, range(5001)))


def test_templates_of_one_value_are_averaged(demo):
    both = demo.fit_notion("x", Prompts.from_templates(["a {} car", "{} paint"], ["red", "blue"]))
    each = demo.fit_notion("x", ["a red car", "red paint"]).prompt_embeddings
    np.testing.assert_allclose(both.prompt_embeddings[0], unit(each.sum(axis=0)), atol=1e-5)


def test_a_name_in_use_needs_replace(catalogue, factors):
    with pytest.raises(ConflictError):
        factors.create(catalogue, "shape", "color")
    factors.create(catalogue, "shape", "color", replace=True)
    assert keys(catalogue.search(id="p0", notion="color")) == keys(catalogue.search(id="p0", notion="shape"))


@pytest.mark.parametrize("embeddings", [np.ones((2, 48)), np.ones((2, 5)), np.full((2, 48), np.nan)])
def test_useless_prompt_embeddings_leave_nothing(catalogue, embeddings):
    with pytest.raises(InputError):
        catalogue.create_notion("x", ["a", "b"], embeddings=embeddings)
    assert catalogue.info().notions == ["color", "shape"]


def test_indexing_later_refreshes_the_centre(catalogue, factors, tmp_path):
    assert not factors.create(catalogue, "color", "later", index=False, method="svd").indexed
    more = Factors(seed=1).vectors
    ingest_array(catalogue, more, tmp_path, first=1000)
    refreshed = catalogue.index_notion("later")
    assert refreshed.indexed
    np.testing.assert_allclose(refreshed.centre, np.vstack([factors.vectors, more]).mean(axis=0), atol=1e-3)


def test_a_notion_travels_as_one_file(catalogue, factors, tmp_path):
    catalogue.export_notion("color", "color.notion")
    with hvdb.open("second") as second, hvdb.open("narrow") as narrow:
        factors.fill(second, tmp_path, notions=())
        expected = keys(catalogue.search(id="p0", notion="color"))
        assert second.import_notion("color.notion").indexed
        assert keys(second.search(id="p0", notion="color")) == expected
        ingest_array(narrow, np.eye(4), tmp_path)
        with pytest.raises(ModelError, match="48 dimensions"):
            narrow.import_notion("color.notion")
    (tmp_path / "cut.notion").write_bytes((tmp_path / "color.notion").read_bytes()[:-9])
    with pytest.raises(FormatError, match="damaged"):
        Notion.load("cut.notion")


@pytest.mark.parametrize("geometry", ["hyperbolic", "spherical"])
def test_a_trained_notion_beats_plain_search_on_held_out_rows(catalogue, geometry):
    result = catalogue.train_notion(
        "t", "color", where="year<2015", settings=HeadSettings(geometry, dim=8, steps=60, lr=1e-2)
    )
    assert result.plain.queries == 150
    assert result.trained.map_at_r > result.plain.map_at_r + 0.3
    assert (result.notion.geometry, result.notion.indexed) == (geometry, True)
    assert len(catalogue.search(id="p0", notion="t", k=1000)) == 599


def test_a_trained_notion_that_is_worse_is_warned_of(cli, catalogue):
    done = cli("notion", "train", "t", "--label", "shape", "--dim", 2, "--steps", 1, "--curvature", "auto")
    assert "worse than plain search" in done.err
    assert "clipping radius" in done.out
    assert (
        "at least 2 values"
        in cli("notion", "train", "u", "--label", "shape", "--where", "shape=shape0", status=1).err
    )


def test_training_keeps_the_start_when_every_step_does_harm(catalogue):
    result = catalogue.train_notion("t", "color", settings=HeadSettings(dim=16, steps=16, lr=1e3))
    assert result.steps == 0
    assert not result.is_worse


def test_training_says_that_rows_are_short(catalogue):
    with pytest.raises(TrainingError, match="600 have only one image"):
        catalogue.train_notion("t", "id")
