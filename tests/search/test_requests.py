"""What a request's terms mean, and the order of ties."""

import numpy as np
import pytest
from helpers import ingest_array, keys

import hvdb
from hvdb import SearchRequest


@pytest.mark.parametrize(
    ("term", "query", "weight"),
    [
        ("a clock at 10:30", "a clock at 10:30", 1),
        ("a clock at 10:30:0.5", "a clock at 10:30", 0.5),
        ("a 16:9", "a 16:9", 1),
        ("a sign: 30", "a sign: 30", 1),
        ("to:infinity", "to:infinity", 1),
        ("red:2", "red", 2),
        ("red:0,5", "red", 0.5),
        ("route 66:2.0", "route 66", 2),
        ("a bmw x5:2", "a bmw x5", 2),
        ("raw", "raw", 1),
        ("clip.mp4:2", "clip.mp4", 2),
    ],
)
def test_a_weight_is_told_from_words(term, query, weight):
    assert SearchRequest(like=[term], unlike=term).steering() == [(query, weight), (query, -weight)]


def test_a_request_gives_what_keywords_give(catalogue):
    request = SearchRequest(hvdb.Id("p0"), k=4, notion="color", where="year>2010")
    assert catalogue.search(request) == catalogue.search(id="p0", k=4, notion="color", where="year>2010")
    assert catalogue.search_many([request.query], request, k=2) == [catalogue.search(request)[:2]]


def test_ties_go_by_key_whatever_k_is(db, tmp_path):
    vectors = np.vstack([np.tile([1.0, 1, 0], (40, 1)), np.eye(3)])
    with hvdb.open(db) as photos:
        ingest_array(photos, vectors, tmp_path, first=100)
        for k in (1, 5, 40):
            assert keys(photos.search([1.0, 1, 0], k=k)) == [f"p{100 + n}" for n in range(k)]
