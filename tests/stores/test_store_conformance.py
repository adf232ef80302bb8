"""One suite for every store."""

import numpy as np
import pytest

from hvdb import Connection, Layout, registry
from hvdb.arrays import unit
from hvdb.errors import InputError, StoreError
from hvdb.filters import AnyOf, Between, HasVector, Not, OneOf
from hvdb.ports import Points, VectorSpec
from hvdb.schema.payload import point_id

SPEC = VectorSpec(8, "cosine")
VECTORS = unit(np.random.default_rng(0).normal(size=(40, 8))).astype(np.float32)
IDS = [point_id(str(number)) for number in range(40)]
PAYLOADS = [
    {
        "n": n,
        "odd name.x": ["red", "blue"][n % 2],
        "flag": n < 3,
        "own": {"day": f"2024-01-{n % 28 + 1:02}T10:00:00"},
    }
    for n in range(40)
]


@pytest.fixture
def empty(anywhere):
    store = registry.open_store(*anywhere, Connection(batch_size=16))
    yield store
    store.close()


@pytest.fixture
def store(empty):
    empty.create({"image": SPEC}, Layout(), {"record": b"mine"})
    empty.upsert(Points(IDS, PAYLOADS, {"image": VECTORS}))
    return empty


def numbers(store, where=()):
    return sorted(payload["n"] for points in store.scroll(where, batch=7) for payload in points.payloads)


def test_create_list_and_drop(empty, anywhere):
    assert (empty.vectors(), empty.documents(), empty.read_document("record")) == ({}, {}, None)
    for _ in range(2):
        empty.create({"image": SPEC}, Layout(on_disk=True, quantization="scalar"), {"record": b"mine"})
    empty.create({"other": SPEC}, Layout(), {"record": b"theirs"})
    assert (empty.vectors(), empty.read_document("record"), empty.count()) == ({"image": SPEC}, b"mine", 0)
    assert anywhere[1] in empty.collections()
    empty.drop()
    assert (empty.vectors(), empty.documents()) == ({}, {})
    assert anywhere[1] not in empty.collections()


def test_documents(store):
    assert store.write_document("notion.é x", b"\0one", replace=False)
    stamp = store.documents()["notion.é x"]
    assert not store.write_document("notion.é x", b"two", replace=False)
    assert store.read_document("notion.é x") == b"\0one"
    store.write_document("notion.é x", b"three")
    assert store.documents()["notion.é x"] != stamp
    store.delete_document("notion.é x")
    assert list(store.documents()) == ["record"]


def test_points_read_back_and_writes_can_be_repeated(store):
    store.upsert(Points(IDS, PAYLOADS, {"image": VECTORS}))
    points = store.retrieve([IDS[5], point_id("missing")], vectors=["image"])
    assert (store.count(), points.ids, points.payloads) == (40, [IDS[5]], [PAYLOADS[5]])
    np.testing.assert_allclose(points.vectors["image"][0], VECTORS[5], atol=1e-3)
    store.set_payloads(IDS[:1], [{"n": -1}])
    store.delete([*IDS[1:30], point_id("missing")])
    assert numbers(store) == [-1, *range(30, 40)]
    assert store.retrieve(IDS[:1]).payloads == [{"n": -1}]
    assert next(store.scroll(start=sorted(IDS[30:])[-2])).ids[0] == sorted(IDS[30:])[-2]


@pytest.mark.parametrize("indexed", [False, True])
def test_filters(store, indexed):
    if indexed:
        for path, kind in {
            ("n",): "integer",
            ("odd name.x",): "text",
            ("flag",): "bool",
            ("own", "day"): "date",
        }.items():
            store.index_field(path, kind)
    assert numbers(store, [OneOf(("odd name.x",), ["red", "x"]), Between(("n",), gt=30.5, lte=36)]) == [
        32,
        34,
        36,
    ]
    assert numbers(store, [AnyOf([OneOf(("flag",), [True]), Between(("n",), gte=39)])]) == [0, 1, 2, 39]
    assert numbers(store, [Between(("own", "day"), lt="2024-01-02T00:00:00")]) == [0, 28]
    assert store.count([Not(OneOf(("odd name.x",), ["red"]))]) == 20


def test_search_agrees_with_brute_force(store):
    store.optimize(even_if_small=True)
    found = store.search("image", VECTORS[:3], 5, [Between(("n",), gte=10)])
    for query, points in zip(VECTORS, found, strict=False):
        best = 10 + np.argsort(-(VECTORS[10:] @ query))[:5]
        assert points.ids == [IDS[row] for row in best]
        np.testing.assert_allclose(points.vectors["image"], VECTORS[best], atol=1e-3)
    assert len(found) == 3
    assert store.search("image", VECTORS[:1], 5, [Between(("n",), gte=99)])[0].ids == []


def test_named_vectors(store):
    for _ in range(2):
        store.add_vector("ball", VectorSpec(2, "euclid"))
    flat = np.arange(22, dtype=np.float32).reshape(11, 2)
    store.fill_vectors("ball", [*IDS[:10], point_id("gone")], flat)
    store.fill_vectors("ball", IDS[:1], flat[5:6])  # it has one already
    assert store.count([Not(HasVector("ball"))]) == 30
    assert store.search("ball", np.array([[0.1, 1]], np.float32), 3)[0].ids == IDS[:3]
    assert store.retrieve(IDS[9:11], vectors=["ball"]).ids == [IDS[9]]
    store.drop_vector("ball")
    assert (store.vectors(), store.count()) == ({"image": SPEC}, 40)


@pytest.mark.parametrize("size", [2, 5])
def test_a_dropped_vector_is_gone_and_its_name_can_be_used_again(store, size):
    store.add_vector("notion", VectorSpec(2, "euclid"))
    store.fill_vectors("notion", IDS, np.ones((40, 2), np.float32))
    for _ in range(2):
        store.drop_vector("notion")
    with pytest.raises(StoreError):
        store.search("notion", np.ones((1, 2), np.float32), 3)
    store.add_vector("notion", VectorSpec(size, "euclid"))
    assert store.count([HasVector("notion")]) == 0
    store.fill_vectors("notion", IDS[:3], np.full((3, size), 2, np.float32))
    (found,) = store.search("notion", np.ones((1, size), np.float32), 10)
    np.testing.assert_array_equal(found.vectors["notion"], np.full((3, size), 2))


def test_bad_writes_change_nothing(store):
    for vectors in (np.full((2, 8), np.nan), np.ones((2, 7))):
        with pytest.raises(StoreError):
            store.upsert(Points([point_id("a"), point_id("b")], [{}, {}], {"image": vectors}))
    for name, dim in (("a\0b", 2), ("x" * 300, 2), ("fine", 0)):
        with pytest.raises(StoreError):
            store.add_vector(name, VectorSpec(dim, "cosine"))
    assert (store.count(), store.vectors()) == (40, {"image": SPEC})


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\0", "x" * 300, "x__hvdb"])
def test_bad_collection_names(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a collection"):
        registry.open_store(tmp_path, name, Connection())
