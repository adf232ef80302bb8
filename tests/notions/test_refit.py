"""Indexing a notion again, while it is in use."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import Factors, assert_whole, ingest_array, keys
from killing import run_until

import hvdb


def test_the_vector_keeps_its_name(catalogue, factors, tmp_path):
    before = catalogue.notion("color")
    ingest_array(catalogue, factors.vectors[:50] + 0.1, tmp_path, first=1000)
    refitted = catalogue.index_notion("color")
    replaced = factors.create(catalogue, "shape", "color", replace=True, dim=3)
    assert not refitted.projects_like(before)
    assert before.vector == refitted.vector == replaced.vector == "hvdb_notion_color"
    assert factors.create(catalogue, "color", "Color é").vector != before.vector
    assert catalogue.check().problems == []


@pytest.mark.parametrize("geometry", ["spherical", "hyperbolic"])
@pytest.mark.parametrize("handle", ["same", "other"])
def test_searches_give_the_old_answer_or_the_new_throughout(catalogue, db, geometry, handle):
    answers = []
    for label, dim in (("color", 4), ("shape", 6)):
        settings = hvdb.HeadSettings(geometry, dim=dim, steps=3)
        catalogue.train_notion("x", label, settings=settings, replace=True).notion.save(f"{label}.notion")
        answers.append(keys(catalogue.search(id="p0", notion="x", k=3, rerank="none")))
    stop = threading.Event()

    def keep_searching(photos):
        seen = []
        while not stop.is_set():
            seen.append(keys(photos.search(id="p0", notion="x", k=3, rerank="none")))
        return seen

    with hvdb.open(db) as other, ThreadPoolExecutor() as pool:
        searching = pool.submit(keep_searching, catalogue if handle == "same" else other)
        try:
            for label in ("color", "shape", "color"):
                catalogue.import_notion(f"{label}.notion", replace=True)
        finally:
            stop.set()
        seen = searching.result()
    assert answers[0] != answers[1]
    assert seen
    assert all(answer in answers for answer in seen)


@pytest.mark.parametrize("method", ["write_document", "drop_vector", "add_vector", "fill_vectors"])
def test_a_kill_leaves_the_old_notion_or_the_new(catalogue, factors, method):
    catalogue.export_notion("shape", "shape.notion")
    run_until(method, 1, "notion", "import", "shape.notion", "--name", "color", "--replace")
    left = catalogue.notion("color")
    assert left.prompts == tuple(factors.names("color" if method == "write_document" else "shape"))
    points = left.project(factors.vectors)
    nearest = [f"p{row}" for row in np.argsort(-points @ points[0])[1:4]]
    assert keys(catalogue.search(id="p0", notion="color", k=3, rerank="none")) == nearest
    assert catalogue.check(repair=True).problems == []
    assert catalogue.notion("color").indexed


@pytest.fixture
def ten(db, factors, tmp_path):
    with hvdb.open(db) as photos:
        ingest_array(photos, factors.vectors[:10], tmp_path)
        yield photos


@pytest.mark.parametrize("options", [{}, {"center": False}, {"method": "adaptive", "dim": 3, "index": False}])
def test_a_notion_made_on_ten_is_as_if_made_on_the_hundreds_that_follow(
    ten, factors, tmp_path, options, caplog
):
    before = factors.create(ten, "color", **options)
    ten.store_tags("color", "shade")
    ingest_array(ten, factors.vectors[10:], tmp_path, first=10)
    after = ten.notion("color")
    assert after.projects_like(factors.create(ten, "color", "fresh", **options))
    assert (after.vector, after.index) == (before.vector, before.index)
    assert keys(ten.search(id="p0", notion="color")) == keys(ten.search(id="p0", notion="fresh"))
    assert {hit.id: hit.payload["shade"] for hit in ten.assets()} == {t.id: t.tag for t in ten.tags("fresh")}
    assert ten.check().problems == []
    assert "stale" not in caplog.text


def test_a_notion_is_fitted_again_for_other_pictures_and_not_for_a_few_more(catalogue, factors, tmp_path):
    before = catalogue.notion("color")
    ingest_array(catalogue, factors.vectors[:100], tmp_path, first=1000)
    assert catalogue.notion("color").projects_like(before)
    ingest_array(catalogue, Factors(seed=1).vectors[:400], tmp_path, first=2000)
    assert catalogue.notion("color").sampled == 1100


def test_a_notion_that_was_exported_or_imported_stays_true_to_its_file(ten, factors, tmp_path, caplog):
    factors.create(ten, "color")
    with hvdb.open(tmp_path / "backup") as backup:
        ten.copy_to(backup)
        ten.export_notion("color", "color.notion")
        ten.import_notion("color.notion", name="imported")
        ten.copy_to(backup)
        for photos in (ten, backup):
            ingest_array(photos, factors.vectors[10:], tmp_path, first=10)
            assert [each.projects_like(hvdb.Notion.load("color.notion")) for each in photos.notions()] == [
                True
            ] * 2
    assert "hvdb notion index color" in caplog.text
    assert ten.index_notion("color").auto_refit


@pytest.mark.parametrize("method", ["drop_vector", "add_vector", "fill_vectors"])
def test_the_next_ingest_finishes_a_refit_that_was_killed(catalogue, factors, tmp_path, method):
    run_until(method, 1, "notion", "index", "color")
    assert not catalogue.notion("color").indexed
    ingest_array(catalogue, factors.vectors[:1], tmp_path)
    assert_whole(tmp_path / "db", 600)
