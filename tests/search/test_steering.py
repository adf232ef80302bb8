"""Searches that do what was asked: but red, without, marks, and variety."""

from pathlib import Path

import numpy as np
import pytest
from helpers import Factors, ingest_array, keys
from web.making import client_of

import hvdb
from hvdb.arrays import unit
from hvdb.geometry.manifolds import SPHERE
from hvdb.geometry.variety import varied
from hvdb.search.negation import split_text


def stems(hits):
    return [Path(hit.path).stem for hit in hits]


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("a beach without people", "a beach", ["people"]),
        ("a car that is not red", "a car", ["red"]),
        ("a car that isn't red.", "a car", ["red"]),
        ("a street with no cars, buses or people", "a street", ["cars", "buses", "people"]),
        ("No people or cars", "a photo", ["people", "cars"]),
        ("not a dog", "a photo", ["a dog"]),
        ("Dogs, but NOT puppies", "Dogs", ["puppies"]),
        ('a wall without a "no smoking or eating" sign', "a wall", ['a "no smoking or eating" sign']),
    ],
)
def test_a_negation_is_split_off(text, wanted, unwanted):
    assert split_text(text) == (wanted, unwanted)


@pytest.mark.parametrize(
    "text",
    [
        'a "no parking" sign',
        "a sign “do not enter”",
        "a no parking sign",
        "No Boundaries",
        "not only dogs",
        "Chanel No 5",
        "a knot",
    ],
)
def test_these_texts_stay_whole(text):
    assert split_text(text) == (text, [])


@pytest.mark.parametrize("notion", [None, "things"])
def test_a_picture_but_in_another_colour(demo, demo_photos, notion):
    for subject, color in (("cat", "red"), ("rocket", "green"), ("coffee", "yellow")):
        hits = demo.search(demo_photos / f"{subject}-blue.jpg", like=[color], notion=notion, k=1)
        assert stems(hits) == [f"{subject}-{color}"]


def test_without_keeps_the_subject_and_says_how_it_read_the_text(cli, demo):
    found = cli("search", "a cat that is not red", "--json", "-k", "6")
    names = [Path(hit["path"]).stem for hit in found.json["hits"]]
    assert "Searching for 'a cat', without 'red'" in found.err
    assert all(name.startswith("cat") for name in names[:3])
    assert "cat-red" not in names[:5]
    assert "without" not in cli("search", 'a cat "not red"').err


def test_unlike_one_hit_of_a_text_keeps_the_subject(demo):
    first, *_ = demo.search(text="a cat")
    hits = demo.search(text="a cat", unlike=[first.id], k=5)
    assert all(name.startswith("cat") for name in stems(hits))
    assert first.id not in keys(hits)
    assert hits[-1].score > 0


def test_marks_teach_a_likeness_that_plain_search_misses(catalogue, factors):
    colors, before, after = factors.labels["color"], [], []
    for query in range(8):
        marks, is_right = (
            {"like": [], "unlike": []},
            lambda key, query=query: colors[int(key[1:])] == colors[query],
        )
        for _ in range(3):
            for key in keys(catalogue.search(id=f"p{query}", k=8, **marks)):
                marks["like" if is_right(key) else "unlike"].append(key)
        marked = {*marks["like"], *marks["unlike"]}
        unmarked = [key for key in keys(catalogue.search(id=f"p{query}", k=74)) if key not in marked][:50]
        before.append(np.mean(list(map(is_right, unmarked))))
        after.append(np.mean(list(map(is_right, keys(catalogue.search(id=f"p{query}", k=50, **marks))))))
    assert np.mean(after) > np.mean(before) + 0.2


def test_a_stored_key_is_that_asset_and_the_page_steers_alike(catalogue):
    typed = catalogue.search(id="p0", like=["p1"], unlike=["p2:0.5"])
    assert typed == catalogue.search(id="p0", like=[hvdb.Id("p1")], unlike=[(hvdb.Id("p2"), 0.5)])
    body = {"id": "p0", "like": [{"id": "p1"}], "unlike": [{"id": "p2", "weight": 0.5}]}
    assert [hit["id"] for hit in client_of(catalogue).post("/api/search", json=body).json()["hits"]] == keys(
        typed
    )


def test_a_picture_is_re_ranked_by_default_and_a_text_is_not(demo, demo_photos):
    picture = demo_photos / "cat-red.jpg"
    assert (
        demo.search(picture)
        == demo.search(picture, rerank="hyperbolic")
        != demo.search(picture, rerank="none")
    )
    assert demo.search(text="a cat") == demo.search(text="a cat", rerank="none")


def test_re_ranking_keeps_an_edited_copys_original_first(catalogue, factors):
    copies = unit(factors.vectors[:100] + 0.06 * np.random.default_rng(0).normal(size=(100, 48)))
    assert [hits[0].id for hits in catalogue.search_many(copies, k=1)] == [f"p{row}" for row in range(100)]


def test_two_kinds_of_query_and_a_least_score_get_their_hints(cli, demo, demo_photos):
    assert "use --like" in cli("search", demo_photos / "cat-red.jpg", "blue").err
    assert "More hits pass" in cli("search", "a cat", "--min-score", "-1", "-k", "3").err
    assert cli("search", "a cat", "--min-score", "-1", "-k", "48").err == ""


def test_diverse_hits_have_no_twins_and_neighbours_agree(db, tmp_path):
    factors, random = Factors(count=150), np.random.default_rng(0)
    vectors = unit(np.repeat(factors.vectors, 3, axis=0) + 0.01 * random.normal(size=(450, 48)))
    with hvdb.open(db) as photos:
        ingest_array(photos, vectors, tmp_path)
        usual, diverse = (
            photos.search(factors.vectors[:2].sum(axis=0), diverse=each) for each in (False, True)
        )
        originals = [{int(key[1:]) // 3 for key in keys(hits)} for hits in (usual, diverse)]
        assert (len(originals[0]), len(originals[1])) == (4, 10)
        assert (
            keys(photos.search(id="p0", diverse=True, k=4, offset=6))
            == keys(photos.search(id="p0", diverse=True))[6:]
        )
        of_first = [pair.neighbour for pair in photos.neighbours(diverse=True) if pair.id == "p0"]
        assert of_first == keys(photos.search(id="p0", diverse=True))


@pytest.mark.parametrize("count", [0, 2, 5, 200, 260])
def test_varying_keeps_every_point_and_the_best_first(count):
    random = np.random.default_rng(count)
    scores = np.sort(random.random(count))[::-1]
    order, lowered = varied(SPHERE, unit(random.normal(size=(count, 8))), scores)
    assert sorted(order) == list(range(count))
    assert list(order[:1]) == [0][:count]
    assert (np.diff(lowered) <= 1e-12).all()


def test_a_term_is_split_too_and_several_unwanted_things_leave_the_subject(demo, demo_photos):
    query = demo_photos / "cat-blue.jpg"
    assert demo.search(query, like=["without coins"]) == demo.search(query, unlike=["coins"])
    hits = demo.search(text="a cat without coins, rockets or coffee", k=3)
    assert {stem.partition("-")[0] for stem in stems(hits)} == {"cat"}
    assert demo.search(text="a cat", unlike=["coins"] * 4)[0].score == pytest.approx(
        demo.search(text="a cat", unlike=["coins"])[0].score, abs=1e-4
    )


def test_hits_can_be_marked_and_a_mistyped_key_is_named(demo, caplog):
    first, second = demo.search(text="a cat", k=2)
    by_key = demo.search(text="a cat", like={first.id: 0.5}, unlike=[second.id])
    assert demo.search(text="a cat", like=[(first, 0.5)], unlike=[second]) == by_key
    assert first.id not in [hit.id for hit in by_key]
    demo.search(text="a cat", unlike=["ts-19788"])
    assert "No asset has the id 'ts-19788'" in caplog.text
