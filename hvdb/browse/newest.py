"""Paging through the assets by date: the newest first, and those without a date last."""

import heapq
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from hvdb.browse.listing import first_parts_suffice
from hvdb.errors import InputError
from hvdb.filters import Between, Filter, Not
from hvdb.ports import Payload, PointId, Points
from hvdb.schema.hit import Hit
from hvdb.schema.payload import OWN, lookup
from hvdb.search.fields import EARLIEST, in_utc
from hvdb.storage.base import Repository, parse_point_id
from hvdb.storage.points import parts_by_asset

TAKEN = (OWN, "taken")
_UNDATED = ""


class _Entry(NamedTuple):
    """A point, and its place in the order. Equal times go by id, as a scroll does."""

    time: str
    id: PointId
    payload: Payload

    @classmethod
    def of(cls, id: PointId, payload: Payload) -> "_Entry":
        return cls(in_utc(lookup(payload, TAKEN) or ""), id, payload)

    @classmethod
    def at(cls, cursor: str) -> "_Entry":
        time, bar, id = cursor.partition("|")
        if not bar or time != in_utc(time):
            raise InputError(f"{cursor[:80]!r} is not the cursor of a page by date.")
        return cls(time, parse_point_id(id), {})

    @property
    def cursor(self) -> str:
        return f"{self.time}|{self.id}"

    def order(self) -> tuple[bool, timedelta, str]:
        age = datetime.max - datetime.fromisoformat(self.time or EARLIEST)
        return self.time == _UNDATED, age, str(self.id)


def newest_page(
    repository: Repository, where: Filter, limit: int, cursor: str | None
) -> tuple[list[Hit], str | None]:
    """Each asset by its first part that passes, and the next page's cursor."""
    if not repository.is_sole_writer:  # hvdb has read no dates from its files
        return repository.page(where, limit, cursor)
    start = _Entry.at(cursor) if cursor else None
    store, firsts = repository.store, [*where, *repository.first_parts()]
    can_order = store.latest(TAKEN, (), 1) is not None
    if can_order and first_parts_suffice(repository, where):
        entries = list(islice(_from_index(repository, firsts, start, limit + 1), limit + 1))
    else:
        entries = heapq.nsmallest(limit + 1, _from_points(repository, where, start), key=_Entry.order)
    hits = [repository.to_hit(entry.id, entry.payload) for entry in entries[:limit]]
    return hits, entries[limit].cursor if len(entries) > limit else None


def _from_index(repository: Repository, where: Filter, start: _Entry | None, batch: int) -> Iterator[_Entry]:
    """A batch may end among equal times. So its last time is read again, by a scroll that misses none."""
    store = repository.store

    def by_id(time: str, first: PointId | None) -> Iterator[_Entry]:
        at_time = Between(TAKEN, gte=time, lte=time) if time else Not(Between(TAKEN, gte=EARLIEST))
        for points in store.scroll([*where, at_time], batch=batch, start=first):
            yield from map(_Entry.of, points.ids, points.payloads)

    time = start.time if start else None
    if start:
        yield from by_id(start.time, start.id)
    while time != _UNDATED:
        earlier = [Between(TAKEN, lt=time)] if time else []
        points = store.latest(TAKEN, [*where, *earlier], batch + 1) or Points([])
        entries = sorted(map(_Entry.of, points.ids, points.payloads), key=_Entry.order)
        time = entries[-1].time if entries else _UNDATED
        yield from (entry for entry in entries if entry.time != time)
        yield from by_id(time, None)


def _from_points(repository: Repository, where: Filter, start: _Entry | None) -> Iterator[_Entry]:
    for first, *_ in parts_by_asset(repository, where):
        entry = _Entry.of(first.id, first.payload)
        if not start or entry.order() >= start.order():
            yield entry
