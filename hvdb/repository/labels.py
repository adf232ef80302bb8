"""Reading a collection's embeddings with their labels."""

import os
from collections.abc import Callable

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.ports import Payload, PointId
from hvdb.repository.backend import Backend, describe
from hvdb.repository.where import find_field, known_fields
from hvdb.schema.payload import FOLDERS, lookup
from hvdb.schema.record import Record

MAX_POINTS = 1_000_000


def label_reader(backend: Backend, record: Record, label: str) -> Callable[[PointId, Payload], str]:
    """`label` is a field, or "folder" for the name of the folder that a file is in. No label reads as ""."""
    field, _ = find_field(label, {"folder": (FOLDERS, "text"), **known_fields(backend, record)})

    def read(id: PointId, payload: Payload) -> str:
        if field == FOLDERS:
            return os.path.basename(os.path.dirname(describe(record, id, payload)[1] or ""))
        value = lookup(payload, field)
        return "" if value is None else str(value)

    return read


def labelled_points(
    backend: Backend, record: Record, label: str, where: Filter = ()
) -> tuple[list[PointId], Array, Array]:
    """The ids, labels and embeddings of the points that have the label."""
    read = label_reader(backend, record, label)
    if (count := backend.store.count(where)) > MAX_POINTS:
        raise InputError(
            f"This reads all {count:,} points, and the limit is {MAX_POINTS:,}. Narrow it with --where."
        )
    ids: list[PointId] = []
    labels: list[str] = []
    vectors = []
    for batch, payloads, embeddings in backend.stream(record, where, payload=True):
        found = {row: name for row, name in enumerate(map(read, batch, payloads)) if name}
        ids += [batch[row] for row in found]
        labels += found.values()
        vectors.append(embeddings[list(found)])
    if not ids:
        raise InputError(f"None of the chosen points has a value for {label!r}.")
    return ids, np.array(labels, dtype=object), np.concatenate(vectors)
