"""Reading a collection's embeddings with their labels."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.filters import FieldPath, Filter
from hvdb.ports import Payload, PointId
from hvdb.schema.payload import FOLDERS, ITS_FOLDERS, ITS_NAME, KIND, lookup
from hvdb.storage.base import Repository
from hvdb.where import NARROW, find_fields
from hvdb.where.readings import file_name

MAX_ASSETS = 1_000_000


def field_value(repository: Repository, field: FieldPath, id: PointId, payload: Payload) -> Any:
    """A point's value of a field from `find_fields`, stored or not. None is a blank."""
    if field[-1] == ITS_NAME:
        return file_name(repository.to_hit(id, payload).path or "") or None
    if field == FOLDERS or field[-1] == ITS_FOLDERS:
        return os.path.basename(os.path.dirname(repository.to_hit(id, payload).path or "")) or None
    if field == KIND:
        return lookup(payload, KIND) or "photo"
    return lookup(payload, field)


def label_field(repository: Repository, label: str) -> FieldPath:
    """`label` is a field, or "folder" for the name of the folder that a file is in."""
    if label.lower() == "folder" and "folder" not in repository.fields():
        return FOLDERS
    return find_fields(repository, [label])[label][0]


def label_reader(repository: Repository, label: str) -> Callable[[PointId, Payload], str]:
    return partial(read_label, repository, label_field(repository, label))


def read_label(repository: Repository, field: FieldPath, id: PointId, payload: Payload) -> str:
    """No label reads as ""."""
    value = field_value(repository, field, id, payload)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def labelled_assets(
    repository: Repository, label: str, where: Filter = ()
) -> tuple[list[PointId], Array, Array]:
    """The ids, labels and embeddings of the assets that have the label, each by its first part."""
    read = label_reader(repository, label)
    if (count := repository.count_assets(where)) > MAX_ASSETS:
        raise InputError(f"This reads all {count:,} assets, and the limit is {MAX_ASSETS:,}.", NARROW)
    ids: list[PointId] = []
    labels: list[str] = []
    embeddings = []
    for batch in repository.stream([*where, *repository.first_parts()], payload=True):
        names = list(map(read, batch.ids, batch.payloads))
        rows = [row for row, name in enumerate(names) if name]
        ids += [batch.ids[row] for row in rows]
        labels += [names[row] for row in rows]
        embeddings.append(batch.embeddings[rows])
    if not ids:
        raise InputError(f"None of the chosen assets has a value for {label!r}.")
    return ids, np.array(labels, dtype=object), np.concatenate(embeddings)
