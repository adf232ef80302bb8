"""Writing points together with their notion vectors."""

from collections.abc import Sequence

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.ingest.moves import finish_moves
from hvdb.notions.indexing import fill_index
from hvdb.ports import Payload, PointId, Points
from hvdb.repository.backend import Backend, embeddings
from hvdb.schema.record import Record


def write_points(
    backend: Backend, record: Record, ids: Sequence[PointId], payloads: Sequence[Payload], vectors: Array
) -> None:
    """An upsert replaces the whole point, so it has to carry every notion's vector."""
    store = backend.store
    if not record.curvature:  # round as the store will, so that projecting now or later gives the same
        vectors = unit(vectors).astype(np.float16).astype(np.float32)
    with store.exclusive():
        existing = store.vectors()
        named = {
            notion.vector: notion.project(embeddings(record, vectors))
            for notion in backend.shelf.all()
            if notion.vector and notion.vector in existing
        }
        points = Points(list(ids), list(payloads), {record.vector: vectors, **named})
        store.upsert(points)
        finish_moves(store, points)


def finish_writing(backend: Backend, record: Record) -> None:
    """A server has no lock, so a notion made during a write may have missed some points."""
    existing = backend.store.vectors()
    for notion in backend.shelf.all():
        if notion.vector in existing:
            fill_index(backend, record, notion)
    backend.store.optimize()
