"""Servers that fail, refuse or are shared."""

import shutil
import ssl
import subprocess
import threading
from concurrent import futures

import grpc
import pytest
from helpers import Factors, ingest_array, keys
from loopback_qdrant import LoopbackQdrant
from qdrant_client import QdrantClient

import hvdb
from hvdb import Connection, Id
from hvdb.errors import ConflictError, StoreError

pytestmark = pytest.mark.usefixtures("no_backoff")


@pytest.fixture
def factors():
    return Factors(count=150)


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
