"""Reading a field's values from its index."""

from contextlib import closing

import numpy as np
import pytest

from hvdb import Connection, Layout, registry
from hvdb.filters import Between
from hvdb.ports import Points, VectorSpec

TOWNS = ["Zürich", "zurich", "São Paulo", "Oslo"]


def filled(db, name, payloads):
    store = registry.open_store(db, name, Connection())
    store.create({"image": VectorSpec(2, "cosine")}, Layout(), {"record": b"mine"})
    store.upsert(Points(list(range(len(payloads))), payloads, {"image": np.ones((len(payloads), 2))}))
    return closing(store)


def test_the_values_of_a_field_with_a_keyword_index(anywhere):
    payloads = [{"own": {"home town": TOWNS[n % 4]}, "tags": ["a", f"t{n % 2}"], "n": n} for n in range(12)]
    town = ("own", "home town")
    with filled(*anywhere, payloads) as store:
        assert store.distinct_values(town, 10) is None
        for path, kind in {town: "text", ("tags",): "text", ("n",): "integer", ("blank",): "text"}.items():
            store.index_field(path, kind)
        assert store.distinct_values(("n",), 10) is None
        if store.location == ":memory:":  # local mode has no indexes
            assert store.distinct_values(town, 10) is None
            return
        assert sorted(store.distinct_values(town, 10)) == sorted(TOWNS)
        assert sorted(store.distinct_values(("tags",), 10)) == ["a", "t0", "t1"]
        assert store.distinct_values(("blank",), 10) == []
        assert len(store.distinct_values(town, 3)) == 3
        counts = store.count_values(("tags",), [Between(("n",), lt=5)], 10)
        assert counts == {"a": 5, "t0": 3, "t1": 2}
        store.delete([3, 7, 11])
        assert sorted(store.distinct_values(town, 10)) == sorted(TOWNS[:3])


def test_more_than_a_hundred_thousand_values(tmp_path):
    payloads = [{"tags": [f"{n}-{each}" for each in range(100)]} for n in range(1100)]
    with filled(tmp_path, "test", payloads) as store:
        store.index_field(("tags",), "text")
        assert set(store.distinct_values(("tags",), 200_000)) == {tag for p in payloads for tag in p["tags"]}


@pytest.mark.parametrize(("most", "expected"), [(3, None), (5, sorted(TOWNS))])
def test_a_list_that_strict_mode_cuts_short_is_not_given(server, most, expected):
    server.strict = {"max_query_limit": most}
    with filled(server.url, "test", [{"town": town} for town in TOWNS]) as store:
        store.index_field(("town",), "text")
        found = store.distinct_values(("town",), 1000)
    assert (found and sorted(found)) == expected
