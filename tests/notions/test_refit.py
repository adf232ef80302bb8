"""Indexing a notion again, while it is in use."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ingest_array, keys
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
