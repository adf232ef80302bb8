"""How many assets match a text, on the default model, which is calibrated."""

from pathlib import Path

import numpy as np
import pytest
from helpers import ingest_array, keys
from models.references import export_or_skip
from web.making import client_of

import hvdb
from hvdb.arrays import unit


@pytest.fixture(scope="module")
def calibrated(demo_photos, tmp_path_factory):
    export_or_skip("siglip2")
    db = tmp_path_factory.mktemp("calibrated")
    with hvdb.open(db) as photos:
        photos.ingest(demo_photos)
        yield photos


def subjects(hits):
    return [Path(hit.path).stem.partition("-")[0] for hit in hits]


def test_hits_are_counted_and_marked_and_all_gives_just_those(calibrated):
    hits = calibrated.search(text="a cat")
    assert (hits.matches, hits.is_estimate) == (6, False)
    assert [hit.match for hit in hits] == [True] * 6 + [False] * 4
    assert keys(calibrated.search(text="a cat", all=True, k=2)) == keys(hits[:6])
    assert subjects(calibrated.search(text="a cat", all=True, notion="colour")) == ["cat"] * 6
    by_name = calibrated.search(text="a cat", all=True, sort="-name", where="name!~red")
    assert keys(by_name) == sorted((key for key in keys(hits[:6]) if "-red" not in key), reverse=True)
    assert calibrated.search(text="a cat", where="name~rocket").matches == 0
    answer = (
        client_of(calibrated).post("/api/search", json={"text": "a cat", "all": True, "offset": 4}).json()
    )
    assert (answer["matches"], [hit["id"] for hit in answer["hits"]]) == (6, keys(hits[4:6]))


def test_a_broad_kind_matches_the_kinds_under_it(calibrated):
    assert subjects(calibrated.search(text="an animal", all=True)) == ["cat"] * 6
    assert calibrated.search(text="Men").matches is None


def test_no_picture_matches_a_key(calibrated, db):
    with hvdb.open(db, model="siglip2") as photos:
        cats = [hit.path for hit in calibrated.search(text="a cat", k=3)]
        rows = [{"sku": f"cat {number}", "path": path} for number, path in enumerate(cats)]
        photos.ingest(cats, metadata=hvdb.Metadata(rows, "sku"))
        assert [photos.search(text=text).matches for text in ("a cat", "cat 1")] == [3, 1]
        assert keys(photos.search(text="cat 1", all=True)) == ["cat 1"]


def test_the_api_says_how_a_text_was_split(calibrated, caplog):
    caplog.set_level("INFO", "hvdb")
    answer = client_of(calibrated).post("/api/search", json={"text": "a cat without coins"}).json()
    assert (answer["notes"], answer["warnings"]) == (["Searching for 'a cat', without 'coins'."], [])


def test_the_command_says_when_nothing_matches_and_copies_only_what_does(cli, calibrated):
    place = "--db", calibrated.location
    assert "Nothing matches. These are only the nearest." in cli("search", "a giraffe", *place).err
    assert cli("search", "a giraffe", "--all", *place).out == ""
    assert "6 assets match. --all gives them." in cli("search", "a cat", "-k", "3", *place).err
    cli("search", "a cat", "--all", "--copy-to", "cats", *place)
    assert len(list(Path("cats").glob("cat-*"))) == len(list(Path("cats").iterdir())) == 6
    assert "has a negation" in cli("search", "a cat that is not red", "--all", *place, status=1).err


def test_many_matches_are_estimated_and_all_are_given(calibrated, db, tmp_path):
    assets, random = list(calibrated.assets()), np.random.default_rng(0)
    chosen = random.integers(48, size=3000)
    real = np.array([calibrated.vector(hit.id) for hit in assets])
    cats = {f"p{row}" for row in np.flatnonzero(np.array(subjects(assets))[chosen] == "cat")}
    with hvdb.open(db, model="siglip2") as photos:
        ingest_array(photos, unit(real[chosen] + 0.002 * random.normal(size=(3000, 768))), tmp_path)
        hits = photos.search(text="a cat")
        assert (hits.matches, hits.is_estimate) == (pytest.approx(len(cats), rel=0.15), True)
        assert set(keys(photos.search(text="a cat", all=True))) == cats


def test_a_model_without_a_calibration_does_not_pretend(cli, demo, demo_photos):
    found = cli("search", "a cat", "--json").json
    assert (found["matches"], found["hits"][0]["match"]) == (None, None)
    assert "calibrated model" in cli("search", "a cat", "--all", status=1).err
    assert "not a text" in cli("search", demo_photos / "cat-red.jpg", "--all", status=1).err
