"""Changing the points of a server's collection, in requests that it takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from more_itertools import map_reduce
from qdrant_client import models

from hvdb.arrays import Array
from hvdb.filters import HasVector, Not
from hvdb.ports import Payload, PointId, Points
from hvdb_qdrant.server.collection import NUMBER_BYTES, ServerCollection, batches

_POINT_BYTES = 512  # for its id, and the names around its values


def upsert(collection: ServerCollection, points: Points, batch_size: int) -> None:
    vector_bytes = _vector_bytes(points.vectors)
    most = collection.settings.limit("upsert_max_batchsize", batch_size)
    for rows in batches(range(len(points)), most, lambda row: vector_bytes + _bytes(points.payloads[row])):
        batch = models.Batch(
            ids=[points.ids[row] for row in rows],
            vectors={name: each[rows].tolist() for name, each in points.vectors.items()},
            payloads=[points.payloads[row] for row in rows],
        )
        collection.call(collection.client.upsert, batch, wait=True)


def fill_vectors(
    collection: ServerCollection, name: str, ids: Sequence[PointId], vectors: Array, batch_size: int
) -> None:
    lacking = collection.settings.filter([Not(HasVector(name))])
    most = collection.settings.limit("upsert_max_batchsize", batch_size)
    point_bytes = _POINT_BYTES + _vector_bytes({name: vectors})
    for rows in batches(range(len(ids)), most, lambda _: point_bytes):
        row_of = {ids[row]: row for row in rows}
        existing = collection.retrieve(list(row_of), (), payload=False)
        for shard_key, own_ids in _by_shard_key(existing).items():
            collection.call(
                collection.client.update_vectors,
                [models.PointVectors(id=id, vector={name: vectors[row_of[id]].tolist()}) for id in own_ids],
                wait=True,
                update_filter=lacking,
                shard_key_selector=shard_key,
            )


def clear_vector(collection: ServerCollection, name: str) -> None:
    """Take the vector's values from every point, and leave its name in the collection."""
    for records in collection.scroll([HasVector(name)], (), payload=False, batch=4096):
        for shard_key, ids in _by_shard_key(records).items():
            collection.call(
                collection.client.delete_vectors, [name], ids, wait=True, shard_key_selector=shard_key
            )


def set_payloads(
    collection: ServerCollection, ids: Sequence[PointId], payloads: Sequence[Payload], batch_size: int
) -> None:
    for pairs in batches(zip(ids, payloads, strict=True), batch_size, lambda pair: _bytes(pair[1])):
        operations = [
            models.OverwritePayloadOperation(overwrite_payload=models.SetPayload(payload=each, points=[id]))
            for id, each in pairs
        ]
        collection.call(collection.client.batch_update_points, operations, wait=True)


def _by_shard_key(records: list[models.Record]) -> Mapping[Any, list[Any]]:
    """Under custom sharding a write must name its points' key. Elsewhere that is None."""
    return map_reduce(records, lambda record: record.shard_key, lambda record: record.id)


def _vector_bytes(vectors: Mapping[str, Array]) -> int:
    return NUMBER_BYTES * sum(int(each.shape[1]) for each in vectors.values())


def _bytes(payload: Payload) -> int:
    return _POINT_BYTES + len(msgspec.json.encode(payload))
