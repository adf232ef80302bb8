"""What a server allows. Each test runs on the stand-in, and on a real Qdrant where there is one."""

import shutil
import uuid
from contextlib import closing

import numpy as np
import pytest
from helpers import Factors, everything, ingest_array, keys
from loopback_rules import token
from qdrant_client import QdrantClient
from qdrant_client import models as m

import hvdb
from hvdb import Connection, registry
from hvdb.errors import InputError, NotFoundError, StoreError
from hvdb.filters import OneOf
from hvdb.ports import Points, VectorSpec

pytestmark = [pytest.mark.usefixtures("no_backoff"), pytest.mark.filterwarnings("ignore:Api key is used")]

NEEDS_INDEXES = {"unindexed_filtering_retrieve": False, "unindexed_filtering_update": False}
TIGHT = NEEDS_INDEXES | {
    "max_query_limit": 40,
    "max_timeout": 20,
    "upsert_max_batchsize": 30,
    "search_allow_exact": False,
    "search_max_hnsw_ef": 64,
    "search_max_oversampling": 2,
    "search_max_batchsize": 3,
    "condition_max_size": 2,
}
KEY = "a-key-that-is-long-enough-to-sign-with"


@pytest.fixture
def factors():
    return Factors(count=150)


def owner_of(server, key=None):
    return QdrantClient(server.url, api_key=key, check_compatibility=False)


def make_products(owner, factors, name="products", shard_keys=(None,), **settings):
    """Another application's collection, with one unnamed vector."""
    owner.create_collection(name, m.VectorParams(size=48, distance=m.Distance.COSINE), **settings)
    for number, shard_key in enumerate(shard_keys):
        if shard_key:
            owner.create_shard_key(name, shard_key)
        points = [
            m.PointStruct(id=n, vector=factors.vectors[n].tolist(), payload=product(n))
            for n in range(number, len(factors.vectors), len(shard_keys))
        ]
        owner.upsert(name, points, shard_key_selector=shard_key)


def product(n):
    return {"stock": n % 10, "shop": f"Shop {n % 3}", "maker": str(uuid.UUID(int=n % 5)), "title": "a chair"}


def test_strict_mode_gives_the_same_answers(qdrant, factors, tmp_path):
    with hvdb.open(qdrant(strict=TIGHT).url) as strict, hvdb.open(QdrantClient(":memory:")) as free:
        for photos in (strict, free):
            factors.fill(photos, tmp_path)
        assert strict.browse(where="color=color1,color2") == free.browse(where="color=color1,color2")
        assert strict.values("shape", where="year<2003") == free.values("shape", where="year<2003")
        assert (strict.info().points, strict.check().problems) == (150, [])
        for notion in ("color", ["color", "shape"]):
            found, expected = (each.search(id="p0", notion=notion, k=90) for each in (strict, free))
            assert set(keys(found)) == set(keys(expected))
            assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=2e-3)


def test_a_count_is_exact_where_only_estimates_are_allowed(qdrant):
    url = qdrant(strict={"search_allow_exact": False, "max_query_limit": 7}).url
    with closing(registry.open_store(url, "test", Connection())) as store:
        store.create({"image": VectorSpec(2, "cosine")}, hvdb.Layout(), {})
        payloads = [{"n": min(n, 3)} for n in range(50)]
        store.upsert(Points(list(range(50)), payloads, {"image": np.ones((50, 2), np.float32)}))
        assert [store.count([OneOf(("n",), [n])]) for n in (0, 3, 4)] == [1, 47, 0]
        assert store.estimate_count([OneOf(("n",), [3])]) != 47


def test_a_filter_that_needs_an_index_says_how_to_make_it(qdrant, cli, factors):
    server = qdrant(strict=NEEDS_INDEXES)
    make_products(owner := owner_of(server), factors)
    owner.create_payload_index("products", "title", m.PayloadSchemaType.TEXT)
    place = ["--db", server.url, "-c", "products"]
    search = [
        "search",
        *place,
        "--id",
        0,
        "-k",
        100,
        "--where",
        "shop=shop 1",
        "--where",
        "stock<5",
        "--json",
    ]
    assert "`hvdb collection index shop`" in cli(*search, status=1).err
    cli("collection", "index", "shop", "stock", *place)
    assert {hit["id"] for hit in cli(*search).json["hits"]} == {n for n in range(1, 150, 3) if n % 10 < 5}
    assert "would replace it" in cli("collection", "index", "title", *place, status=1).err
    assert owner.get_collection("products").payload_schema["title"].data_type == "text"


def test_a_column_past_the_indexed_ones_can_be_indexed_up_to_the_limit(qdrant, tmp_path, monkeypatch):
    monkeypatch.setattr("hvdb.storage.columns._MAX_INDEXED", 1)
    with hvdb.open(qdrant(strict=NEEDS_INDEXES | {"max_payload_index_count": 15}).url) as photos:
        ingest_array(photos, np.eye(3, dtype=np.float32), tmp_path, a="xyz", b="xyz")
        with pytest.raises(StoreError, match=r"filter on 'b'.*index_fields"):
            photos.browse(where="b=y")
        photos.index_fields("b")
        assert list(everything(photos, "b=y")) == ["p1"]
        ingest_array(photos, np.eye(3, dtype=np.float32), tmp_path, c="xyz")
        with pytest.raises(StoreError, match="made no index on 'c'"):
            photos.index_fields("c")


def test_filters_take_the_form_that_the_owners_indexes_serve(qdrant, factors):
    server = qdrant(strict=NEEDS_INDEXES)
    make_products(owner := owner_of(server), factors)
    owner.create_payload_index("products", "stock", m.IntegerIndexParams(type="integer", range=False))
    owner.create_payload_index("products", "maker", m.PayloadSchemaType.UUID)
    with hvdb.open(server.url, "products") as products:
        assert sorted(everything(products, "stock=3,4")) == [n for n in range(150) if n % 10 in (3, 4)]
        assert len(everything(products, "stock!=3")) == 135
        assert not everything(products, "stock=11,2.5")
        assert sorted(everything(products, f"maker={uuid.UUID(int=2)}")) == list(range(2, 150, 5))
        assert not everything(products, "maker=nobody")
        assert {hit.id % 10 for hit in products.search(id=7, same="stock")} == {7}


def test_a_key_for_one_collection_falls_back_to_notion_files(qdrant, cli, demo, monkeypatch, tmp_path):
    server = qdrant(key=KEY)
    with hvdb.open(server.url, "photos", connection=Connection(api_key=KEY)) as copy:
        demo.copy_to(copy)
    query = next(iter(everything(demo)))
    place = ["--db", server.url, "-c", "photos"]
    monkeypatch.setenv("QDRANT_API_KEY", token(KEY, "photos"))
    model = ["--model", "lite"]
    said = cli("notion", "create", "--preset", "colors", *place, *model).err
    assert "no access to 'photos__hvdb'" in said
    assert "--notion colors.notion" in said
    assert len(cli("search", query, *place, *model, "--notion", "colors.notion", "--json").json["hits"]) == 10
    shutil.copy("colors.notion", "mine.notion")
    assert "the file mine.notion" in cli("search", query, *place, *model, "--notion", "mine", status=1).err
    assert "--replace" in cli("notion", "create", "--preset", "colors", *place, *model, status=1).err
    for command in (["ingest", query], ["attach"], ["notion", "delete", "colors"]):
        assert "covers both collections" in cli(*command, *place, status=1).err

    monkeypatch.setenv("QDRANT_API_KEY", token(KEY, "photos", "photos__hvdb"))
    assert cli("notion", "create", "--preset", "scenes", *place, "--json").json["indexed"]
    monkeypatch.setenv("QDRANT_API_KEY", token(KEY, "others"))
    assert "QDRANT_API_KEY" in cli("info", *place, status=1).err


def test_a_read_only_key_searches_and_changes_nothing(qdrant, factors, tmp_path):
    url = qdrant(key=KEY, read_only_key="reader").url
    with hvdb.open(url, connection=Connection(api_key=KEY)) as photos:
        factors.fill(photos, tmp_path, notions=["color"])
        expected = photos.search(id="p0", notion="color", where="year<2010")
    with hvdb.open(url, connection=Connection(api_key="reader")) as photos:
        assert photos.search(id="p0", notion="color", where="year<2010") == expected
        with pytest.raises(StoreError, match="read-only"):
            photos.delete_notion("color")
    with pytest.raises(StoreError, match="QDRANT_API_KEY"):
        hvdb.open(url, connection=Connection(api_key="wrong")).info()


def test_an_index_changes_an_unnamed_vector_for_good_so_it_needs_a_yes(qdrant, cli, factors, monkeypatch):
    server = qdrant()
    make_products(owner := owner_of(server), factors)
    before = owner.get_collection("products").config.params.vectors
    with hvdb.open(server.url, "products") as products:
        products.attach()
        factors.create(products, "color")
    index = ["notion", "index", "color", "--db", server.url, "-c", "products"]
    with monkeypatch.context() as terminal:
        terminal.setattr("sys.stdin.isatty", lambda: True)
        terminal.setattr("typer.confirm", lambda question, err: "for good" not in question)
        assert "Nothing was changed" in cli(*index, status=1).err
    assert owner.get_collection("products").config.params.vectors == before
    assert "--yes" in cli(*index, status=1).err
    cli(*index, "--yes")
    assert set(owner.retrieve("products", [0], with_vectors=True)[0].vector) == {"", "hvdb_notion_color"}
    owner.upsert("products", [m.PointStruct(id=500, vector=factors.vectors[0].tolist())])
    cli("detach", *index[3:])
    assert owner.get_collection("products").config.params.vectors == {"": before}
    assert len(owner.retrieve("products", [0], with_vectors=True)[0].vector) == 48


def test_custom_sharding(qdrant, factors):
    server = qdrant(peers=[])
    make_products(owner_of(server), factors, shard_keys=["eu", "us"], sharding_method=m.ShardingMethod.CUSTOM)
    with hvdb.open(server.url, "products") as products:
        products.attach()
        factors.create(products, "color")
        unindexed = keys(products.search(id=0, notion="color"))
        vector = products.index_notion("color", confirm=True).vector
        assert keys(products.search(id=0, notion="color")) == unindexed
    having = m.Filter(must=[m.HasVectorCondition(has_vector=vector)])
    assert owner_of(server).count("products", having).count == 150


def test_a_multitenant_collection_asks_for_its_tenant(qdrant, factors, caplog):
    server = qdrant(strict={"search_allow_exact": False})
    make_products(owner := owner_of(server), factors, hnsw_config=m.HnswConfigDiff(m=0, payload_m=16))
    owner.create_payload_index("products", "shop", m.KeywordIndexParams(type="keyword", is_tenant=True))
    with hvdb.open(server.url, "products") as products:
        assert {hit.id % 3 for hit in products.search(id=0, where="shop=Shop 1")} == {1}
        assert not caplog.messages
        with pytest.raises(StoreError, match="global vector indexing is disabled"):
            products.search(id=0)
        assert "Without a filter on shop" in caplog.text


def point_alias(owner, collection):
    alias = m.CreateAlias(collection_name=collection, alias_name="live")
    owner.update_collection_aliases([m.CreateAliasOperation(create_alias=alias)])


def test_notions_stay_with_the_collection_when_an_alias_is_switched(qdrant, factors, tmp_path):
    server = qdrant()
    make_products(owner := owner_of(server), factors, "first")
    with hvdb.open(server.url, "second") as second, hvdb.open(server.url, "live") as live:
        Factors(count=20, dim=16).fill(second, tmp_path, notions=["shape"])
        point_alias(owner, "first")
        live.attach()
        factors.create(live, "color")
        assert live.collections() == ["first", "second"]
        point_alias(owner, "second")
        assert len(live.search(id="p0", notion="shape")) == 10
        with pytest.raises(NotFoundError, match="no notion 'color'"):
            live.search(id="p0", notion="color")
        with pytest.raises(InputError, match="is an alias"):
            live.delete()
        point_alias(owner, "first")
        assert len(live.search(id=0, notion="color")) == 10


def test_notions_stored_under_an_alias_by_the_first_release_are_found(qdrant, factors):
    server = qdrant()
    make_products(owner := owner_of(server), factors, "live")
    with hvdb.open(server.url, "live") as live:
        live.attach()
        factors.create(live, "color")
    owner.delete_collection("live")
    make_products(owner, factors, "first")
    point_alias(owner, "first")
    with hvdb.open(server.url, "live") as live:
        assert len(live.search(id=0, notion="color")) == 10


def test_every_kind_of_request_stays_below_the_size_limit(qdrant):
    ids, vectors = list(range(36)), np.ones((36, 2), np.float32)
    large, larger = (np.random.default_rng(0).bytes(megabytes << 20) for megabytes in (25, 26))
    server = qdrant()
    with closing(registry.open_store(server.url, "test", Connection())) as store:
        store.create({"image": VectorSpec(2, "cosine")}, hvdb.Layout(), {})
        store.upsert(Points(ids, [{"text": "é" * 500_000}] * 36, {"image": vectors}))
        store.set_payloads(ids, [{"text": "ü" * 500_000}] * 36)
        assert store.retrieve([35]).payloads[0]["text"][-1] == "ü"
        found = store.search("image", vectors, 1, [OneOf(("other",), ["x" * 1_000_000])])
        assert [len(each) for each in found] == [0] * 36

        assert store.write_document("notion.large", large, replace=False)
        assert not store.write_document("notion.large", b"", replace=False)
        store.write_document("notion.large", larger)
        assert (list(store.documents()), store.read_document("notion.large") == larger) == (
            ["notion.large"],
            True,
        )
        store.delete_document("notion.large")
        assert owner_of(server).count("test__hvdb").count == 0
        with pytest.raises(StoreError, match="max_request_size_mb"):
            store.set_payloads([0], [{"text": "x" * (33 << 20)}])


def test_tls_with_a_private_certificate(qdrant, certificate):
    url = qdrant(tls=certificate).url
    with pytest.raises(StoreError, match="HVDB_CA_FILE"):
        hvdb.open(url).collections()
    assert hvdb.open(url, connection=Connection(ca_file=str(certificate / "cert"))).collections() == []


def test_https_to_a_plain_port_is_explained(qdrant):
    with pytest.raises(StoreError, match="Try http://"):
        hvdb.open(qdrant().url.replace("http", "https")).collections()
