"""What hvdb relies on in every store."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pytest

from hvdb import registry
from hvdb.arrays import unit
from hvdb.errors import StoreError
from hvdb.filters import EACH, AnyOf, Between, FieldPath, Filter, HasVector, Not, OneOf
from hvdb.ports import Connection, FieldKind, Layout, PointId, Points, Store, VectorSpec
from hvdb.schema.payload import point_id

SPEC = VectorSpec(8, "cosine")
VECTORS = unit(np.random.default_rng(0).normal(size=(40, 8))).astype(np.float32)
IDS: list[PointId] = [point_id(str(number)) for number in range(40)]
PAYLOADS = [
    {
        "n": n,
        "odd name.x": ["red", "blue"][n % 2],
        "flag": n < 3,
        "own": {"day": f"2024-01-{n % 28 + 1:02}T10:00:00"},
        "tags": ["all", f"tens{n // 10}"],
        "sizes": [{"eu": n}, {"eu": n + 1}],
    }
    for n in range(40)
]
NUMBER, COLOR, FLAG, DAY, TAGS = ("n",), ("odd name.x",), ("flag",), ("own", "day"), ("tags",)
SIZE = ("sizes", EACH, "eu")
KINDS: dict[FieldPath, FieldKind] = {
    NUMBER: "integer",
    COLOR: "text",
    FLAG: "bool",
    DAY: "date",
    TAGS: "text",
    SIZE: "integer",
}


class StoreConformance:
    """Subclass it in a test file, and write the fixture `place`.

    ```python
    class TestMyStore(StoreConformance):
        @pytest.fixture
        def place(self, tmp_path):
            return f"mydb://{tmp_path}", "test"
    ```
    """

    @pytest.fixture
    def place(self) -> tuple[object, str]:
        """A database, as `hvdb.open` takes it, and the name of a collection that it does not have."""
        pytest.fail("Override the fixture `place`, to give a database and a free collection name.")

    @pytest.fixture
    def empty(self, place: tuple[object, str]) -> Iterator[Store]:
        with closing(registry.open_store(*place, Connection(batch_size=16))) as store:
            yield store

    @pytest.fixture
    def store(self, empty: Store) -> Store:
        empty.create({"image": SPEC}, Layout(), {"record": b"mine"})
        empty.upsert(Points(IDS, PAYLOADS, {"image": VECTORS}))
        return empty

    def test_create_list_and_drop(self, empty: Store, place: tuple[object, str]) -> None:
        assert (empty.vectors(), empty.documents(), empty.read_document("record")) == ({}, {}, None)
        for _ in range(2):
            empty.create({"image": SPEC}, Layout(on_disk=True, quantization="scalar"), {"record": b"mine"})
        empty.create({"other": SPEC}, Layout(), {"record": b"theirs"})
        assert (empty.vectors(), empty.count()) == ({"image": SPEC}, 0)
        assert empty.read_document("record") == b"mine"
        assert place[1] in empty.collections()
        empty.drop()
        assert (empty.vectors(), empty.documents()) == ({}, {})
        assert place[1] not in empty.collections()

    def test_dropping_can_keep_the_points(self, store: Store) -> None:
        store.drop(keep_points=True)
        assert (store.documents(), store.count()) == ({}, 40)

    def test_documents(self, store: Store) -> None:
        assert store.write_document("notion.é x", b"\0one", replace=False)
        stamp = store.documents()["notion.é x"]
        assert not store.write_document("notion.é x", b"two", replace=False)
        assert store.read_document("notion.é x") == b"\0one"
        store.write_document("notion.é x", b"three")
        assert store.documents()["notion.é x"] != stamp
        store.delete_document("notion.é x")
        assert list(store.documents()) == ["record"]

    def test_points_read_back_and_writes_can_be_repeated(self, store: Store) -> None:
        store.upsert(Points(IDS, PAYLOADS, {"image": VECTORS}))
        points = store.retrieve([IDS[5], point_id("missing")], vectors=["image"])
        assert (store.count(), points.ids, points.payloads) == (40, [IDS[5]], [PAYLOADS[5]])
        np.testing.assert_allclose(points.vectors["image"][0], VECTORS[5], atol=1e-3)
        store.set_payloads(IDS[:1], [{"n": -1}])
        store.delete([*IDS[1:30], point_id("missing")])
        assert _numbers(store) == [-1, *range(30, 40)]
        assert store.retrieve(IDS[:1]).payloads == [{"n": -1}]

    def test_scrolling_goes_by_id(self, store: Store) -> None:
        in_order = sorted(IDS)
        for start, expected in ((None, in_order), (in_order[25], in_order[25:])):
            assert [id for points in store.scroll(batch=7, start=start) for id in points.ids] == expected

    @pytest.mark.parametrize("indexed", [False, True])
    def test_filters(self, store: Store, indexed: bool) -> None:
        if indexed:
            _index_fields(store)
        assert _numbers(store, [OneOf(COLOR, ["red", "x"]), Between(NUMBER, gt=30.5, lte=36)]) == [32, 34, 36]
        assert _numbers(store, [AnyOf([OneOf(FLAG, [True]), Between(NUMBER, gte=39)])]) == [0, 1, 2, 39]
        assert _numbers(store, [Between(DAY, lt="2024-01-02T00:00:00")]) == [0, 28]
        assert _numbers(store, [OneOf(TAGS, ["tens1"])]) == list(range(10, 20))
        assert _numbers(store, [OneOf(SIZE, [7])]) == [6, 7]
        assert store.count([Not(OneOf(COLOR, ["red"]))]) == 20

    def test_search_agrees_with_brute_force(self, store: Store) -> None:
        store.optimize(even_if_small=True)
        found = store.search("image", VECTORS[:3], 5, [Between(NUMBER, gte=10)])
        for query, points in zip(VECTORS[:3], found, strict=True):
            best = 10 + np.argsort(-(VECTORS[10:] @ query))[:5]
            assert points.ids == [IDS[row] for row in best]
            np.testing.assert_allclose(points.vectors["image"], VECTORS[best], atol=1e-3)
        assert store.search("image", VECTORS[:1], 5, [Between(NUMBER, gte=99)])[0].ids == []

    def test_named_vectors(self, store: Store) -> None:
        for _ in range(2):
            store.add_vector("ball", VectorSpec(2, "euclid"))
        flat = np.arange(22, dtype=np.float32).reshape(11, 2)
        store.fill_vectors("ball", [*IDS[:10], point_id("gone")], flat)
        store.fill_vectors("ball", IDS[:1], flat[5:6])  # it has one already
        assert store.count([Not(HasVector("ball"))]) == 30
        assert store.search("ball", np.array([[0.1, 1]], np.float32), 3)[0].ids == IDS[:3]
        assert store.retrieve(IDS[9:11], vectors=["ball"]).ids == [IDS[9]]
        store.drop_vector("ball")
        names = {"image", "ball"} if store.keeps_vector_names() else {"image"}
        assert (set(store.vectors()), store.vectors()["image"], store.count()) == (names, SPEC, 40)

    @pytest.mark.parametrize("size", [2, 5])
    def test_a_dropped_vector_is_gone_and_its_name_can_be_used_again(self, store: Store, size: int) -> None:
        if store.keeps_vector_names():
            pytest.skip("this store only empties a vector")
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

    def test_bad_vectors_are_refused_and_change_nothing(self, store: Store) -> None:
        for vectors in (np.full((2, 8), np.nan), np.ones((2, 7))):
            with pytest.raises(StoreError):
                store.upsert(Points([point_id("a"), point_id("b")], [{}, {}], {"image": vectors}))
        assert (store.count(), store.vectors()) == (40, {"image": SPEC})

    def test_a_short_cut_is_right_or_declined(self, store: Store) -> None:
        _index_fields(store)
        first_twelve = [Between(NUMBER, lt=12)]
        values, latest = store.distinct_values(COLOR, 10), store.latest(DAY, first_twelve, 3)
        assert values is None or sorted(values) == ["blue", "red"]
        assert latest is None or latest.payloads == [PAYLOADS[n] for n in (11, 10, 9)]
        assert store.count_values(TAGS, first_twelve, 10) in (None, {"all": 12, "tens0": 10, "tens1": 2})

    def test_listed_values_follow_a_write(self, store: Store) -> None:
        _index_fields(store)
        store.distinct_values(COLOR, 10)
        store.set_payloads(IDS[:1], [{"odd name.x": "green"}])
        values = store.distinct_values(COLOR, 10)
        assert values is None or "green" in values

    def test_a_sound_collection_shows_no_damage(self, store: Store) -> None:
        assert (store.find_damage(), store.count()) == ([], 40)


def _index_fields(store: Store) -> None:
    for path, kind in KINDS.items():
        store.index_field(path, kind)


def _numbers(store: Store, where: Filter = ()) -> list[int]:
    return sorted(payload["n"] for points in store.scroll(where, batch=7) for payload in points.payloads)
