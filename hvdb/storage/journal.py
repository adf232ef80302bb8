"""Making several writes all or none, on a store that has no transactions.

Swapping two assets overwrites each with the other, so a kill in between would lose one. Such writes are first
stored as documents named pending.ID.I-of-N. Once all N are there, they count, and the next writer makes them
if this one could not.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from more_itertools import map_reduce

from hvdb.ports import Payload, Store
from hvdb.schema.document import from_json, to_json

PENDING = "pending."
FORMAT = 1


class Writes(msgspec.Struct, frozen=True):
    """All by point id. Making them a second time changes nothing."""

    points: tuple[tuple[str, Payload], ...] = ()
    vectors: bytes = b""  # a row of little-endian float32 for each of `points`, in their order
    payloads: tuple[tuple[str, Payload], ...] = ()  # of points that keep their vectors
    deleted: tuple[str, ...] = ()
    format: int = FORMAT


@contextmanager
def journalled(store: Store, pages: Sequence[Writes]) -> Iterator[None]:
    """Note the writes down, and forget them once the block has made them."""
    entry = os.urandom(8).hex()
    names = [f"{PENDING}{entry}.{number + 1}-of-{len(pages)}" for number in range(len(pages))]
    for name, page in zip(names, pages, strict=True):
        store.write_document(name, to_json(page))
    yield
    for name in names:
        store.delete_document(name)


def pending_documents(store: Store) -> list[str]:
    return [name for name in store.documents() if name.startswith(PENDING)]


def read_pending(store: Store, name: str) -> Writes:
    data = store.read_document(name)
    return Writes() if data is None else from_json(data, Writes, "The note of an unfinished ingest", FORMAT)


def unfinished_writes(store: Store) -> Iterator[Writes]:
    """What stopped writers left to do. An entry is forgotten once all of it has been taken."""
    for names in map_reduce(pending_documents(store), lambda name: name.split(".")[1]).values():
        is_complete = len(names) == int(names[0].rpartition("-")[2])
        for name in sorted(names, key=_page_number) if is_complete else ():
            yield read_pending(store, name)
        for name in names:
            store.delete_document(name)


def _page_number(name: str) -> int:
    return int(name.split(".")[2].partition("-")[0])
