"""hvdb on a Qdrant server, side by side with qdrant-client's own calls.

    python benchmarks/server.py --data DATA --work WORK --url http://127.0.0.1:6333 [--grpc-port 6334]

It makes and deletes collections whose names start with "hvdb-benchmark".
"""

import itertools
import math
import time
from contextlib import closing, contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
from common import clip_texts, medians, parser, row, run_parts, store_vectors, synthetic_vectors
from qdrant_client import QdrantClient, models

import hvdb
from hvdb import registry
from hvdb.arrays import unit
from hvdb_qdrant.server import ServerStore
from hvdb_qdrant.server.connection import Server

SEARCHED, COPIED = "hvdb-benchmark-search", "hvdb-benchmark-copy"


def connect(options, name):
    return hvdb.open(options.url, name, connection=hvdb.Connection(grpc_port=options.grpc_port))


def bare_client(options):
    over_grpc = {"prefer_grpc": True, "grpc_port": options.grpc_port} if options.grpc_port else {}
    return QdrantClient(options.url, timeout=600, check_compatibility=False, **over_grpc)


def tuned_client(options):
    return Server(options.url, hvdb.Connection(grpc_port=options.grpc_port)).client


def timed(run):
    def seconds():
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return seconds


def embedded_source(options, count):
    """Synthetic points with two columns and two 128-dimensional notions."""
    db = options.work / f"server-source-{count}"
    if not (db / "done").exists():
        vectors, (names, texts) = synthetic_vectors(options, count), clip_texts(options.data, "lvis")
        nearest = np.concatenate([(block @ texts[::40].T).argmax(1) for block in np.array_split(vectors, 20)])
        columns = {"kind": [f"kind {each}" for each in nearest], "number": np.arange(count)}
        with patch("hvdb_qdrant.edge.store.HNSW_FROM_POINTS", math.inf), hvdb.open(db) as photos:
            store_vectors(photos, vectors, **columns)
            for name, first in (("things", 0), ("others", 3)):
                photos.create_notion(name, names[first::6], embeddings=texts[first::6], replace=True)
        (db / "done").touch()
    return db


@contextmanager
def indexed_collection(options):
    client = bare_client(options)
    with connect(options, SEARCHED) as photos:
        if not client.collection_exists(SEARCHED):
            with hvdb.open(embedded_source(options, options.points)) as source:
                source.copy_to(photos)
        while client.get_collection(SEARCHED).status != models.CollectionStatus.GREEN:
            time.sleep(1)
        yield photos, client
        if not options.keep:
            photos.delete()


def search(options):
    """The bare query gets the notion's vector ready-made. hvdb starts from an embedding or a key."""
    with indexed_collection(options) as (photos, client):
        notion = photos.notion("things")
        queries = unit(synthetic_vectors(options, options.points)[:200].astype(np.float32) + 0.01)
        projected, embeddings = itertools.cycle(notion.project(queries).tolist()), itertools.cycle(queries)
        ids = itertools.cycle(map(str, range(200)))

        def bare(client):
            vector = notion.vector
            client.query_points(
                SEARCHED, next(projected), vector, limit=200, with_vectors=[vector], with_payload=False
            )

        runs = {
            "bare query, qdrant-client as it comes": partial(bare, client),
            "bare query, connected as hvdb is": partial(bare, tuned_client(options)),
            "hvdb, by an embedding": lambda: photos.search(next(embeddings), notion="things"),
            "hvdb, by a key": lambda: photos.search(id=next(ids), notion="things"),
        }
        seconds = medians({name: timed(run) for name, run in runs.items()}, 200)
        for name, each in seconds.items():
            row(
                name, f"{1000 * each:.1f} ms", *(f"{each / bare:.2f}×" for bare in list(seconds.values())[:2])
            )
        _server_against_python(photos, queries)


def _server_against_python(photos, queries):
    blend = {"notion": ["things", "others"]}
    for title, request in {"a blend": blend | {"rerank": "none"}, "a blend, re-ranked": blend}.items():
        embeddings = {place: itertools.cycle(queries) for place in ("server", "python")}

        def on_the_server(request=request, embeddings=embeddings["server"]):
            photos.search(next(embeddings), **request)

        def in_python(request=request, embeddings=embeddings["python"]):
            with patch.object(ServerStore, "best_by_sum", lambda *arguments: None):
                photos.search(next(embeddings), **request)

        seconds = medians({"server": timed(on_the_server), "python": timed(in_python)}, 25)
        row(title, *(f"{place}: {1000 * each:.0f} ms" for place, each in seconds.items()))


def copy(options):
    """Both write the same points, with all three vectors, and wait until the server has applied them."""
    db, client = embedded_source(options, options.copied), bare_client(options)
    with closing(registry.open_store(db, "default", hvdb.Connection())) as store:
        specs = store.vectors()
        points = next(store.scroll(vectors=list(specs), batch=options.copied))
    assert len(points) == options.copied

    def upload():
        config = {
            name: models.VectorParams(size=spec.dim, distance="Cosine", datatype="float16")
            for name, spec in specs.items()
        }
        client.create_collection(COPIED, config)
        run = timed(
            lambda: client.upload_collection(
                COPIED, points.vectors, points.payloads, points.ids, batch_size=256, wait=True
            )
        )
        seconds = run()
        client.delete_collection(COPIED)
        return seconds

    def hvdb_copy():
        with hvdb.open(db) as source, connect(options, COPIED) as target:
            seconds = timed(lambda: source.copy_to(target))()
            target.delete()
        return seconds

    seconds = medians({"upload_collection": upload, "hvdb copy": hvdb_copy}, options.repeats)
    for name, each in seconds.items():
        row(name, f"{options.copied / each:,.0f} points/s", f"{seconds['upload_collection'] / each:.2f}×")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--url", required=True)
    arguments.add_argument("--grpc-port", type=int)
    arguments.add_argument("--points", type=int, default=100_000, help="to search")
    arguments.add_argument("--copied", type=int, default=20_000)
    arguments.add_argument("--repeats", type=int, default=3, help="of each copy")
    arguments.add_argument("--keep", action="store_true", help="keep the searched collection for another run")
    run_parts(arguments, search, copy)
