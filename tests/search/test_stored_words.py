"""A text search also reads the catalogue's words."""

from pathlib import Path

import numpy as np
import pytest
from helpers import keys

import hvdb
from hvdb.schema.words import words_of
from hvdb.storage.record import read_record


@pytest.fixture(scope="module")
def products(demo_database, tmp_path_factory):
    """The demo's embeddings, and a row for each. Those of the cats and the rockets have a brand."""
    with hvdb.open(demo_database) as demo:
        hits = list(demo.assets())
        vectors = [demo.vector(hit.id) for hit in hits]
    rows = [{"sku": f"A-{37400 + number}", "shows": Path(hit.path).name} for number, hit in enumerate(hits)]
    for row in rows:
        row["brand"] = {"cat-green.jpg": "Zörbix", "rocket-red.jpg": "Zörbix"}.get(row["shows"], "Other")
        row["title"] = (
            "Grand Voyager No Limits" if row["shows"] == "gravel-blue.jpg" else f"Item {row['sku']}"
        )
    return vectors, rows


@pytest.fixture
def shop(products, anywhere):
    with hvdb.open(*anywhere, model="lite") as photos:
        photos.ingest_vectors(np.array(products[0]), hvdb.Metadata(products[1], "sku"))
        yield photos


def shown(hits):
    return [Path(hit.path).name for hit in hits]


def test_a_brand_a_name_and_a_key_are_found_on_every_store(shop):
    assert shown(shop.search(text="zorbix cats", k=1)) == ["cat-green.jpg"]
    assert shown(shop.search(text="a Zörbix rocket", k=1)) == ["rocket-red.jpg"]
    assert shown(shop.search(text="Grand Voyager No Limits", k=1)) == ["gravel-blue.jpg"]
    assert keys(shop.search(text="A-37428", k=1)) == ["A-37428"]
    assert keys(shop.search(text="A-37428", notion="colour", k=1)) == ["A-37428"]
    assert "A-37428" not in keys(shop.search(text="A-37428", where="brand=Zörbix"))
    whole = keys(shop.search(text="zorbix cats", k=20))
    assert keys(shop.search(text="zorbix cats", k=10, offset=10)) == whole[10:]
    assert keys(shop.assets(where="title~limits grand")) == keys(shop.assets(where="name=gravel-blue.jpg"))


def test_a_cell_that_is_named_whole_counts_more_than_a_stray_word(products, tmp_path):
    twins = np.array([products[0][0]] * 3 + products[0][1:])
    brands = ["Other", "Zorbix Bay Trading", "The Zorbix"] + ["Other"] * (len(twins) - 3)
    rows = [{"sku": f"A-{number}", "brand": brand} for number, brand in enumerate(brands)]
    with hvdb.open(tmp_path / "db", model="lite") as photos:
        photos.ingest_vectors(twins, hvdb.Metadata(rows, "sku"))
        hits = photos.search(text="zorbix black running shoes", k=len(rows))
    scores = dict(zip(keys(hits), (hit.score for hit in hits), strict=True))
    stray, whole = (scores[key] - scores["A-0"] for key in ("A-1", "A-2"))
    assert whole > 3 * stray > 0


def test_file_names_addresses_and_dates_are_no_words():
    fields = {
        "a": "Men's Shoes",
        "b": ["dog.JPG", "https://x.test/cat", "2024-05-01T00:00:00"],
        "c": {"d": "Köln"},
        "e": 7,
    }
    assert words_of(fields) == words_of({"all": "koln men shoe"})


def test_points_without_words_get_them_at_the_next_ingest(demo, demo_photos):
    demo.ingest(
        demo_photos, metadata=hvdb.Metadata([{"path": str(demo_photos / "coins-red.jpg"), "x": "zorbix"}])
    )
    repository = demo._database.to_read()
    for points in repository.store.scroll():
        for payload in points.payloads:
            payload["_hvdb"].pop("words", None)
        repository.store.set_payloads(points.ids, points.payloads)
    repository.update_record(has_words=False)
    assert Path(demo.search(text="zorbix")[0].path).name != "coins-red.jpg"
    demo.ingest()
    assert Path(demo.search(text="zorbix")[0].path).name == "coins-red.jpg"
    assert read_record(repository.documents).has_words
