"""Adopted collections, failing servers, and copies."""

import shutil
import ssl
import subprocess
import threading
import uuid
from concurrent import futures

import grpc
import numpy as np
import pytest
from helpers import Factors, ingest_array, keys
from loopback_qdrant import LoopbackQdrant
from qdrant_client import QdrantClient
from qdrant_client import models as m

import hvdb
from hvdb import Connection, Id, registry
from hvdb.errors import ConflictError, InputError, StoreError
from hvdb.media import decode
from hvdb.ports import Runtime


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("hvdb_qdrant.connection._backoff", lambda state: 0)


@pytest.fixture
def factors():
    return Factors(count=150)


def foreign(client, vectors, name="", ids=int, distance=m.Distance.COSINE, paths=None):
    config = m.VectorParams(size=vectors.shape[1], distance=distance)
    client.create_collection(
        "products",
        {name: config, "other": m.VectorParams(size=2, distance=m.Distance.DOT)} if name else config,
    )
    points = [
        m.PointStruct(
            id=ids(n),
            vector={name: v, "other": [1, 2]} if name else v,
            payload={"Stock": n, "media": {"file": paths[n] if paths else None}},
        )
        for n, v in enumerate(vectors.tolist())
    ]
    client.upsert("products", points)


def snapshot(client):
    points = client.scroll("products", limit=1000, with_vectors=True)[0]
    vectors = [point.vector if isinstance(point.vector, dict) else {"": point.vector} for point in points]
    return [
        (point.id, point.payload, {name: np.round(v, 4).tolist() for name, v in named.items()})
        for point, named in zip(points, vectors, strict=True)
    ]


@pytest.mark.parametrize(("name", "ids"), [("", int), ("clip", lambda n: str(uuid.UUID(int=n + 1)))])
def test_an_adopted_collection_is_searched_and_left_as_it_was(factors, name, ids):
    client = QdrantClient(":memory:")
    foreign(client, factors.vectors, name, ids)
    before = snapshot(client)
    with hvdb.open(client, collection="products", vector=name or None) as photos:
        with pytest.raises(InputError, match=r"Adopt it with attach\(\)"):
            factors.create(photos, "color")
        photos.attach()
        assert not factors.create(photos, "color").indexed
        assert snapshot(client) == before
        unindexed = keys(photos.search(id=ids(0), notion="color"))
        photos.index_notion("color")
        assert keys(photos.search(id=ids(0), notion="color")) == unindexed

        twin = factors.vectors[0].tolist()
        client.upsert("products", [m.PointStruct(id=ids(500), vector={name: twin})])
        assert photos.search(id=ids(0), notion="color")[0].id == ids(500)
        client.delete("products", [ids(500)])

        native = m.Filter(must=[m.FieldCondition(key="Stock", range=m.Range(lt=5))])
        assert sorted(hit.payload["Stock"] for hit in photos.search(twin, where=[native, "stock>=3"])) == [
            3,
            4,
        ]
        for change in (lambda: photos.ingest(".", prune=True), lambda: photos.remove("1")):
            with pytest.raises(InputError, match="another application"):
                change()
        assert photos.delete() is False
        with pytest.raises(InputError, match="did not make"):
            photos.delete()
    assert snapshot(client) == before
    assert [each.name for each in client.get_collections().collections] == ["products"]


def test_attach_checks_the_model_on_real_images(cli, server, demo_photos):
    encoder, paths = registry.open_encoder("lite", Runtime()), sorted(demo_photos.iterdir())[::4]
    vectors = encoder.embed_images(np.stack([encoder.prepare(decode(path, 112).image) for path in paths]))
    place = ["--db", server.url, "-c", "products"]
    attach = ["attach", *place, "--model", "lite", "--path-field", "media.file", "--image-root", demo_photos]
    for stored, message in [(vectors[:, :100], "384 dimensions"), (vectors[:, ::-1], "does not reproduce")]:
        foreign(server.client, stored, paths=[path.name for path in paths])
        assert message in cli(*attach, status=1).err
        server.client.delete_collection("products")
    foreign(server.client, vectors, paths=[path.name for path in paths])
    assert cli(*attach, "--json").json["cosine"] > 0.999
    hits = cli("search", paths[0], *place, "--paths").out.split()
    assert hits[0] == str(paths[1])
    assert str(paths[0]) not in hits
    cli("detach", *place)
    assert not server.client.collection_exists("products__hvdb")


def test_attach_checks_the_distance(factors):
    client = QdrantClient(":memory:")
    foreign(client, 3 * factors.vectors, distance=m.Distance.DOT)
    with pytest.raises(InputError, match="ranks by dot"):
        hvdb.open(client, "products").attach()


def test_a_read_only_key_searches_from_a_notion_file(server, factors, tmp_path):
    foreign(server.client, factors.vectors)
    server.key, server.read_only_key = "key-1", "key-2"
    with hvdb.open(server.url, "products", connection=Connection(api_key="key-2")) as photos:
        photos.fit_notion("color", factors.names("color"), embeddings=factors.prompts["color"]).save(
            tmp_path / "c.notion"
        )
        assert set(factors.labels["color"][keys(photos.search(id=0, notion=tmp_path / "c.notion"))]) == {
            factors.labels["color"][0]
        }
        with pytest.raises(StoreError, match="read-only"):
            photos.attach()


def test_a_wrong_key_and_a_dead_server_are_explained(cli, server, monkeypatch):
    server.key = "right"
    monkeypatch.setenv("QDRANT_API_KEY", "wrong-secret")
    message = cli("info", "--db", server.url, status=1).err
    assert "QDRANT_API_KEY" in message
    assert "wrong-secret" not in message + cli("doctor", "--db", server.url, status=1).err
    assert "secret" not in cli("info", "--db", server.url.replace("//", "//me:secret@"), status=1).err
    server.fault = lambda request: "drop"
    assert "cannot be reached" in cli("info", "--db", server.url, status=1).err


def test_transient_failures_are_retried_and_a_lost_connection_is_resumed(server, factors, tmp_path):
    with hvdb.open(server.url, connection=Connection(batch_size=50)) as photos:
        upserts = iter([503, "drop", 429, None])
        server.fault = lambda request: (
            next(upserts, "drop") if request == "PUT /collections/default/points" else None
        )
        with pytest.raises(StoreError, match="run the command again"):
            ingest_array(photos, factors.vectors, tmp_path)
        server.fault = lambda request: None
        report = ingest_array(photos, factors.vectors, tmp_path)
        assert (report.added, report.unchanged, photos.info().points) == (100, 50, 150)


def test_strict_mode_limits_are_kept(server, factors, tmp_path):
    server.strict = {
        "max_query_limit": 40,
        "upsert_max_batchsize": 30,
        "search_max_hnsw_ef": 64,
        "search_max_batchsize": 3,
        "condition_max_size": 2,
    }
    with hvdb.open(server.url) as strict, hvdb.open(QdrantClient(":memory:")) as free:
        for photos in (strict, free):
            factors.fill(photos, tmp_path)
        assert strict.browse(where="color=color1,color2") == free.browse(where="color=color1,color2")
        for notion in ("color", ["color", "shape"]):
            assert keys(strict.search(id="p0", notion=notion, k=90)) == keys(
                free.search(id="p0", notion=notion, k=90)
            )


def test_an_old_server_searches_unindexed_and_says_why(server, factors, tmp_path, caplog):
    server.version = "1.15.2"
    with hvdb.open(server.url) as photos:
        factors.fill(photos, tmp_path, notions=["color"])
        assert "needs 1.18" in caplog.text
        assert not photos.notion("color").indexed
        assert len(photos.search(id="p0", notion="color")) == 10
        with pytest.raises(StoreError, match=r"runs Qdrant 1\.15"):
            photos.index_notion("color")


def test_many_queries_share_their_round_trips(server, factors, tmp_path):
    with hvdb.open(server.url) as photos:
        factors.fill(photos, tmp_path, notions=["color"])
        trips = []
        for count in (1, 1, 30):
            server.requests.clear()
            photos.search_many([Id(f"p{number}") for number in range(count)], notion="color")
            trips.append(len(server.requests))
        assert trips[1] == trips[2]


def test_two_users_creating_one_name_do_not_overwrite_each_other(server, factors, tmp_path):
    with (
        hvdb.open(server.url) as first,
        hvdb.open(server.url) as second,
        futures.ThreadPoolExecutor(2) as pool,
    ):
        factors.fill(first, tmp_path, notions=())
        both_checked, writes = threading.Barrier(2, timeout=60), iter("12")

        def hold_first_writes(request):
            if request == "PUT /collections/default__hvdb/points" and next(writes, None):
                both_checked.wait()

        server.fault = hold_first_writes
        runs = {
            factor: pool.submit(factors.create, photos, factor, "mine")
            for factor, photos in (("color", first), ("shape", second))
        }
        (winner,) = (factor for factor, run in runs.items() if not run.exception())
        assert [type(run.exception()) for run in runs.values()].count(ConflictError) == 1
        assert (first.notion("mine").prompts, first.notion("mine").indexed) == (
            tuple(factors.names(winner)),
            True,
        )


def test_the_layout_reaches_the_server(cli, server, catalogue):
    cli("copy", "--to", server.url, "--shards", 6, "--replicas", 2, "--on-disk", "--quantization", "scalar")
    created = dict(server.requests)["PUT /collections/default"]
    assert (
        created["shard_number"],
        created["replication_factor"],
        created["vectors"]["image"]["on_disk"],
    ) == (6, 2, True)
    assert created["quantization_config"]["scalar"]["type"] == "int8"
    assert dict(server.requests)["PUT /collections/default__hvdb"]["replication_factor"] == 2
    assert "need a Qdrant server" in cli("copy", "--to", "folder", "--shards", 2, status=1).err


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_with_a_private_certificate(tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with LoopbackQdrant(context) as server:
        with pytest.raises(StoreError, match="HVDB_CA_FILE"):
            hvdb.open(server.url).collections()
        assert (
            hvdb.open(server.url, connection=Connection(ca_file=str(tmp_path / "cert"))).collections() == []
        )


def test_grpc_is_used_retried_and_explained():
    from qdrant_client import grpc as api

    codes = iter([grpc.StatusCode.UNAVAILABLE, None, grpc.StatusCode.UNAUTHENTICATED])

    class Collections(api.CollectionsServicer):
        def List(self, request, context):
            if code := next(codes):
                context.abort(code, "no")
            return api.ListCollectionsResponse(collections=[api.CollectionDescription(name="a__hvdb")])

    server = grpc.server(futures.ThreadPoolExecutor(1))
    api.add_CollectionsServicer_to_server(Collections(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with hvdb.open(f"http://127.0.0.1:{port}", connection=Connection(grpc_port=port)) as photos:
        assert photos.collections() == ["a"]
        with pytest.raises(StoreError, match="QDRANT_API_KEY"):
            photos.collections()
    server.stop(0)


def test_copy_there_and_back_resumes_and_searches_alike(catalogue, factors, server, tmp_path):
    factors.create(catalogue, "color", "loose", index=False)
    with hvdb.open(server.url, connection=Connection(batch_size=50)) as remote, hvdb.open("back") as back:
        upserts = iter([None])
        server.fault = lambda request: (
            next(upserts, "drop") if request == "PUT /collections/default/points" else None
        )
        with pytest.raises(StoreError):
            catalogue.copy_to(remote)
        server.fault = lambda request: None
        report = catalogue.copy_to(remote)
        assert (report.copied, report.unchanged) == (100, 50)
        remote.copy_to(back)
        assert [(each.name, each.indexed) for each in back.notions()] == [
            ("color", True),
            ("loose", False),
            ("shape", True),
        ]
        for notion in (None, "color", "loose"):
            original, copied = (
                each.search(id="p0", notion=notion, where="year>2003") for each in (catalogue, back)
            )
            assert [(hit.id, hit.payload) for hit in original] == [(hit.id, hit.payload) for hit in copied]
        catalogue.remove("p1")
        assert (
            catalogue.copy_to(back).extra,
            catalogue.copy_to(back, prune=True).removed,
            back.info().points,
        ) == (1, 1, 149)


def test_a_backup_is_whole_as_small_and_kept_current(catalogue, db, tmp_path):
    def results(photos):
        return [photos.search(id="p0", notion=notion, where="year>2003") for notion in (None, "color")]

    def blocks(folder):
        return sum(file.stat().st_blocks for file in folder.rglob("*"))

    leftover = tmp_path / "backup/collections/.default.partial"  # of a killed copy
    (leftover / "shard").mkdir(parents=True)
    with hvdb.open("backup") as backup:
        report = catalogue.copy_to(backup)
        assert (report.copied, report.unchanged, report.notions) == (150, 0, 2)
        assert results(backup) == results(catalogue)
        assert not leftover.exists()
        assert blocks(tmp_path / "backup") < 2 * blocks(db)
        backup.remove("p1")
        report = catalogue.copy_to(backup)
        assert (report.copied, report.unchanged) == (1, 149)


def test_copy_never_writes_into_another_collection(catalogue, tmp_path):
    with hvdb.open("other") as other:
        ingest_array(other, np.eye(48), tmp_path)
        with pytest.raises(ConflictError, match="another collection"):
            catalogue.copy_to(other)
    with pytest.raises(InputError, match="the same collection"):
        catalogue.copy_to(catalogue)
