"""Indexes on fields, for the filters that hvdb did not prepare for."""

from collections.abc import Sequence

from hvdb.errors import ConflictError, StoreError
from hvdb.storage.base import Repository
from hvdb.where import find_fields
from hvdb.where.readings import stored_path

_SERVED_BY = {
    "text": ("keyword", "uuid"),
    "integer": ("integer", "float"),
    "float": ("float",),
    "bool": ("bool",),
    "date": ("datetime",),
}


def index_fields(repository: Repository, names: Sequence[str]) -> None:
    """A field has one index at most, so one that another application made is never replaced."""
    store = repository.store
    for name, (field, kind) in find_fields(repository, names).items():
        path = stored_path(field)
        if not store.is_server:
            store.index_field(path, kind)
        elif not (present := store.index_of(path)):
            store.index_field(path, kind)
            if not store.index_of(path):
                raise StoreError(f"The database made no index on {name!r}.")
        elif present not in _SERVED_BY[kind]:
            raise ConflictError(
                f"{name!r} has an index of the kind {present}, and filters need {_SERVED_BY[kind][0]}. "
                "A new one would replace it. To keep yours, filter on a copy of the field, "
                "or pass a Qdrant Filter from Python."
            )
