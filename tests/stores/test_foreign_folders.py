"""Folders that Qdrant's other forms have made."""

from contextlib import closing

import pytest
from qdrant_client import QdrantClient, models

import hvdb
from hvdb.errors import InputError


def test_a_folder_of_local_mode_is_named_and_opens_as_the_message_says(cli, db):
    with closing(QdrantClient(path=str(db))) as client:
        client.create_collection("shop", models.VectorParams(size=2, distance=models.Distance.COSINE))
        client.upsert("shop", [models.PointStruct(id=n, vector=[1.0, n]) for n in range(3)])
    before = sorted(db.rglob("*"))
    for command in (["collection", "list"], ["attach", "-c", "shop"], ["ingest", "."]):
        assert "was made by QdrantClient(path=…)" in cli(*command, status=1).err
    assert sorted(db.rglob("*")) == before
    with closing(QdrantClient(path=str(db))) as client, hvdb.open(client, "shop") as photos:
        assert photos.attach().points == 3


def test_a_servers_storage_is_named(tmp_path):
    (tmp_path / "raft_state.json").write_text("{}")
    with pytest.raises(InputError, match="a Qdrant server's storage"), hvdb.open(tmp_path) as photos:
        photos.info()
