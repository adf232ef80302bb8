"""Servers that fail, refuse or are shared."""

import threading
from concurrent import futures

import grpc
import httpx
import numpy as np
import pytest
from helpers import PIXELS, Factors, ingest_array, keys
from loopback_qdrant import LoopbackQdrant
from qdrant_client import QdrantClient

import hvdb
from hvdb import Connection, Id
from hvdb.errors import ConflictError, InputError, StoreError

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


def test_a_copy_gives_each_server_only_its_own_key(cli, server, catalogue, monkeypatch):
    server.key = "first-secret"
    monkeypatch.setenv("QDRANT_API_KEY", server.key)
    cli("copy", "--to", server.url)
    cli("copy", "--db", server.url, "--to", f"{server.url}/", "--to-collection", "again")
    with LoopbackQdrant(key="second-secret") as second:
        between_servers = ["copy", "--db", server.url, "--to", second.url]
        assert "HVDB_TO_API_KEY" in cli(*between_servers, status=1).err
        monkeypatch.setenv("HVDB_TO_API_KEY", second.key)
        assert cli(*between_servers, "--json").json["copied"] == 150
        with hvdb.open(server.url) as source, hvdb.open(second.url) as target:
            for model in (None, PIXELS):
                with pytest.raises(InputError, match="both servers"):
                    source.copy_to(target, model=model)
    assert (server.keys_seen, second.keys_seen) == ({"first-secret"}, {None, "second-secret"})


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


def test_a_write_that_ran_out_of_time_is_not_taken_for_done(server, factors, tmp_path):
    with hvdb.open(server.url) as photos:
        server.fault = lambda request: (
            "wait_timeout" if request == "PUT /collections/default/points" else None
        )
        with pytest.raises(StoreError, match="HVDB_TIMEOUT"):
            ingest_array(photos, factors.vectors, tmp_path)


def test_the_server_is_given_the_timeout(server, monkeypatch):
    timeouts = set()
    monkeypatch.setattr("loopback_rules.check_strict_mode", lambda *given: timeouts.add(given[-1]))
    with hvdb.open(server.url, connection=Connection(timeout=321)) as photos:
        photos.ingest_vectors(np.eye(3, dtype=np.float32), hvdb.Metadata([{"id": n} for n in "abc"], "id"))
        timeouts.clear()
        photos.search(id="a")
    assert timeouts == {321}


def test_a_url_without_a_port_gets_advice(monkeypatch):
    def refuse(transport, request):
        raise httpx.ConnectError(f"Nothing listens on {request.url.port}")

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", refuse)  # so nothing is sent anywhere
    with pytest.raises(StoreError, match=r"(?s)listens on 6333.*add :443"):
        hvdb.open("https://qdrant.invalid").collections()


def test_qdrant_1_18_never_has_a_vector_dropped(server, factors, tmp_path):
    server.version = "1.18.3"
    with hvdb.open(server.url) as photos, hvdb.open(QdrantClient(":memory:")) as newer:
        for each in (photos, newer):
            factors.fill(each, tmp_path, notions=["color"])
            for factor, dim in [("shape", 128), ("shape", 2), ("color", 128), ("color", 2)]:
                assert factors.create(each, factor, "color", dim=dim, replace=True).indexed
        assert keys(photos.search(id="p0", notion="color")) == keys(newer.search(id="p0", notion="color"))
        photos.delete_notion("color")
        assert not photos.check().problems
    assert not [request for request, _ in server.requests if request.startswith("DELETE")]
    points, _ = server.client.scroll("default", limit=1000, with_vectors=True)
    assert {name for point in points for name in point.vector} == {"image"}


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


@pytest.mark.parametrize(
    ("version", "on_disk", "in_memory"),
    [
        ("1.19.0", {"memory": "cold"}, {"memory": "pinned"}),
        ("1.18.3", {"on_disk": True}, {"always_ram": True}),
    ],
)
def test_the_layout_reaches_the_server(cli, server, catalogue, version, on_disk, in_memory):
    server.version = version
    cli("copy", "--to", server.url, "--shards", 6, "--replicas", 2, "--on-disk", "--quantization", "scalar")
    created = dict(server.requests)["PUT /collections/default"]
    assert (created["shard_number"], created["replication_factor"]) == (6, 2)
    assert on_disk.items() <= created["vectors"]["image"].items()
    assert on_disk.items() <= dict(server.requests)["PUT /collections/default/index"]["field_schema"].items()
    assert created["quantization_config"]["scalar"] == {"type": "int8", **in_memory}
    assert dict(server.requests)["PUT /collections/default__hvdb"]["replication_factor"] == 2
    assert "need a Qdrant server" in cli("copy", "--to", "folder", "--shards", 2, status=1).err


def test_a_tls_connection_that_breaks_midway_is_tried_again(certificate):
    with LoopbackQdrant(tls=certificate) as server:
        faults = iter(["garble", "drop"])
        server.fault = lambda request: next(faults, None)
        with hvdb.open(server.url, connection=Connection(ca_file=str(certificate / "cert"))) as photos:
            assert photos.collections() == []
        assert len(server.requests) == 3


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
