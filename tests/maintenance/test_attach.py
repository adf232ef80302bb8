"""Collections that belong to another application."""

import uuid

import numpy as np
import pytest
from helpers import Factors, keys
from qdrant_client import QdrantClient
from qdrant_client import models as m

import hvdb
from hvdb import Connection, registry
from hvdb.errors import InputError, StoreError
from hvdb.media import decode
from hvdb.ports import Runtime

pytestmark = pytest.mark.usefixtures("no_backoff")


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
def test_an_attached_collection_is_searched_and_left_as_it_was(factors, name, ids):
    client = QdrantClient(":memory:")
    foreign(client, factors.vectors, name, ids)
    before = snapshot(client)
    with hvdb.open(client, collection="products", vector=name or None) as photos:
        with pytest.raises(InputError, match=r"Attach it with attach\(\)"):
            factors.create(photos, "color")
        photos.attach()
        assert not factors.create(photos, "color").indexed
        assert snapshot(client) == before
        unindexed = keys(photos.search(id=ids(0), notion="color"))
        if not name:
            with pytest.raises(InputError, match=r"for good.*confirm=True"):
                photos.index_notion("color")
            assert isinstance(client.get_collection("products").config.params.vectors, m.VectorParams)
        photos.index_notion("color", confirm=not name)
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
