"""A notion keeps all that it was made from, through edits and copies."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import PIXELS, ingest_array
from web.making import client_of

import hvdb
from hvdb import Prompts, Tree
from hvdb.notions.wording import in_every_template

TEMPLATES = ["a {}  picture", "{} paint"]
COLORS = ["red", "green", "blue"]
BRANCHES = ["warm > red", "cold > green", "cold > blue"]
SETTINGS = {"label": "color", "dim": 12, "seed": 3, "center": False}


@pytest.fixture(scope="module")
def rows(demo_photos):
    return [{"path": str(file), "color": file.stem.rpartition("-")[2]} for file in demo_photos.iterdir()]


@pytest.fixture
def taught(demo, demo_photos, rows):
    demo.ingest(demo_photos, metadata=hvdb.Metadata(rows))
    demo.create_notion("flat", Prompts.from_templates(TEMPLATES, COLORS), **SETTINGS)
    demo.create_notion("tree", Tree.of(BRANCHES, TEMPLATES), **SETTINGS, index=False)
    return demo


def save_on_the_page(photos, name, lines, save_as=None):
    draft = {"text": "\n".join(lines), "tree": name == "tree", "edits": name}
    body = {"name": save_as or name, "draft": draft, "replace": True}
    assert client_of(photos).post("/api/notions", json=body).status_code == 201
    return photos.notion(save_as or name)


def test_an_edit_that_changes_nothing_gives_the_same_notion(taught):
    odd = taught.create_notion("odd", ["# 1", "- a", "- b"], embeddings=np.eye(3, taught.info().dim))
    taught.export_notion("odd", "odd.notion")
    for name, lines in (("flat", taught.notion("flat").prompts), ("tree", BRANCHES), ("odd", odd.prompts)):
        before = taught.notion(name).to_bytes()
        assert save_on_the_page(taught, name, lines).to_bytes() == before
    before = taught.notion("tree").to_bytes()
    assert save_on_the_page(taught, "tree", [*BRANCHES, ""]).to_bytes() == before


def test_an_edit_is_as_making_the_notion_with_the_new_values(taught):
    flat = Prompts.from_templates(TEMPLATES, ["red", "blue", "orange"])
    branches = [*BRANCHES[:2], "warm > orange"]
    for name, lines, source in (
        ("flat", flat.labels, flat),
        ("tree", branches, Tree.of(branches, TEMPLATES)),
    ):
        expected = taught.fit_notion("x", source, **SETTINGS)
        edited = save_on_the_page(taught, name, lines)
        assert replace(edited, prompts=expected.prompts).has_recipe_of(expected)
        assert edited.indexed == (name == "flat")
        np.testing.assert_allclose(edited.prompt_embeddings, expected.prompt_embeddings, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "template", "others"),
    [
        ("an orange car", "a {} car", ("orange paint",)),
        ("A navy blue Car", "a {} car", ("navy blue paint",)),
        ("red (red)", "{} ({})", ("red paint",)),
        ("a bicycle", "a {} car", ()),
    ],
)
def test_a_prompt_that_fills_the_first_template_fills_the_others(text, template, others):
    assert in_every_template(text, [template, "{} paint"]) == (text, *others)


def test_a_copy_to_another_model_has_the_same_notions(db, demo_photos, rows):
    prompts = Prompts.from_templates(TEMPLATES, COLORS)
    head = hvdb.HeadSettings("spherical", dim=4, steps=2, seed=1)
    with hvdb.open(db, model=PIXELS) as old, hvdb.open(db, "new") as new:
        old.ingest(demo_photos, metadata=hvdb.Metadata(rows))
        old.create_notion("flat", prompts, embeddings=np.eye(3, old.info().dim), **SETTINGS)
        old.train_notion("trained", "color", where="name!~cat", settings=head)
        assert old.copy_to(new, model="lite", precision="fp32").notions == 2
        assert all(copy.has_recipe_of(old.notion(copy.name)) for copy in new.notions())
        assert new.notion("flat").projects_like(new.fit_notion("x", prompts, **SETTINGS))
        again = new.train_notion("x", "color", where="name!~cat", settings=head)
        assert new.notion("trained").projects_like(again.notion)


def test_a_taught_notion_keeps_its_lesson_where_the_column_is_missing(catalogue, factors, tmp_path):
    taught = factors.create(catalogue, "color", "taught", label="color")
    with hvdb.open("other") as other:
        ingest_array(other, factors.vectors[:100], tmp_path)
        other.store_notion(taught, index=False)
        indexed = other.index_notion("taught")
    assert indexed.indexed and indexed.projects_like(taught) and indexed.label == "color"
