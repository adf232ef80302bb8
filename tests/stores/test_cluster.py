"""Real Qdrant nodes that are killed while hvdb works."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import real_qdrant
from helpers import Factors, assert_whole, ingest_array, keys
from qdrant_client import QdrantClient
from real_qdrant import wait_for_replicas

import hvdb
from hvdb.errors import StoreError

pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif(not real_qdrant.BINARY, reason="set HVDB_TEST_QDRANT_BINARY to Qdrant's program"),
]

COUNT = 4000
FACTORS = Factors(count=COUNT)


class Killing(QdrantClient):
    """Kills a node during the fifth write of one kind, and notes the points that were acknowledged."""

    def __init__(self, entry, victim, during):
        super().__init__(entry.url, check_compatibility=False)
        self.acknowledged, self._during, self._writes = set(), during, 0
        self.killer = threading.Timer(0.02, victim.kill)

    def upsert(self, name, points, **options):
        if name != "default":
            return super().upsert(name, points, **options)
        return self._write("upsert", points.ids, points, options)

    def update_vectors(self, name, points, **options):
        return self._write("update_vectors", [point.id for point in points], points, options)

    def _write(self, method, ids, points, options):
        self._writes += method == self._during
        if method == self._during and self._writes == 5:
            self.killer.start()
        result = getattr(super(), method)("default", points, **options)
        self.acknowledged.update(ids)
        return result


@pytest.fixture
def nodes(tmp_path):
    """Their collections get three shards, with two replicas each."""
    with real_qdrant.cluster(tmp_path) as running:
        yield running


def holding(node, vector):
    points, _ = QdrantClient(node.url, check_compatibility=False).scroll(
        "default", limit=COUNT, with_payload=False, with_vectors=[vector]
    )
    return {point.id for point in points if vector in point.vector}


def assert_recovers(nodes, victim):
    """The victim catches up, and can then stand in for another node."""
    victim.start()
    wait_for_replicas(nodes)
    next(node for node in nodes if node is not victim).kill()
    assert_whole(victim.url, COUNT)
    with hvdb.open(victim.url) as photos:
        assert photos.check().problems == []


@pytest.mark.parametrize("killed", [0, 1], ids=["the node in use", "another node"])
def test_a_kill_during_an_ingest(nodes, killed, tmp_path):
    client = Killing(nodes[0], nodes[killed], "upsert")
    with hvdb.open(client) as photos, suppress(StoreError):
        ingest_array(photos, FACTORS.vectors, tmp_path)
    client.killer.join()
    assert client.acknowledged <= holding(nodes[2], "image")
    with hvdb.open(nodes[2].url) as photos:
        report = ingest_array(photos, FACTORS.vectors, tmp_path)
    assert report.unchanged >= len(client.acknowledged) >= 4 * 256
    assert report.added + report.unchanged == COUNT
    assert_recovers(nodes, nodes[killed])


@pytest.mark.parametrize("killed", [0, 1], ids=["the node in use", "another node"])
def test_a_kill_during_notion_create(nodes, killed, tmp_path):
    client = Killing(nodes[0], nodes[killed], "update_vectors")
    with hvdb.open(client) as photos:
        FACTORS.fill(photos, tmp_path, notions=())
        client.acknowledged.clear()
        with suppress(StoreError):
            FACTORS.create(photos, "color")
    client.killer.join()
    assert client.acknowledged <= holding(nodes[2], "hvdb_notion_color")
    with hvdb.open(nodes[2].url) as photos:
        before = photos.search(id="p0", notion="color", rerank="none")
        if not photos.notion("color").indexed:
            FACTORS.create(photos, "color")
        after = photos.search(id="p0", notion="color", rerank="none")
    assert [hit.score for hit in after] == pytest.approx([hit.score for hit in before], abs=2e-3)
    assert_recovers(nodes, nodes[killed])


def test_a_kill_during_searches(nodes, tmp_path):
    with hvdb.open(nodes[0].url) as photos, ThreadPoolExecutor(2) as pool:
        FACTORS.fill(photos, tmp_path, notions=["color"])

        def search(number):
            if number == 10:
                nodes[1].kill()
            return keys(photos.search(id="p0", notion="color", where="year<2010"))

        expected = search(0)
        assert list(pool.map(search, range(60))) == [expected] * 60


def test_a_single_node_that_is_killed_keeps_what_it_acknowledged(real_qdrant, tmp_path):
    node = real_qdrant()
    client = Killing(node, node, "upsert")
    with hvdb.open(client) as photos:
        with pytest.raises(StoreError, match="run the command again"):
            ingest_array(photos, FACTORS.vectors, tmp_path)
        node.start()
        assert client.acknowledged <= holding(node, "image")
        FACTORS.fill(photos, tmp_path)
        photos.delete_notion("shape")  # the log that the restart replays names a vector that is gone
    node.kill()
    node.start()
    assert_whole(node.url, COUNT)
