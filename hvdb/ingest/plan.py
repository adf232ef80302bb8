"""Comparing the files on disk with the collection, without opening any of them."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from hvdb.arrays import batched
from hvdb.filters import OneOf
from hvdb.ingest.moves import REPLACES, finish_moves
from hvdb.ingest.report import IngestReport
from hvdb.ports import Payload, PointId, Store
from hvdb.schema.payload import OWN, PATH, merge_columns, own_fields, point_id, user_columns
from hvdb.sources.folders import File
from hvdb.text import storable


class Entry(NamedTuple):
    """A point that should exist."""

    key: str
    file: File
    row: Payload


class Job(NamedTuple):
    """An entry whose file has to be read."""

    key: str
    file: File
    row: Payload
    previous: Payload | None  # the payload that it had


class Plan:
    """The jobs wait in a temporary file, so that memory does not grow with their number."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool, self._count = spool, 0

    def __len__(self) -> int:
        return self._count

    def add(self, job: Job) -> None:
        self._spool.write(json.dumps(job) + "\n")
        self._count += 1

    def __iter__(self) -> Iterator[Job]:
        self._spool.seek(0)
        for key, file, row, previous in map(json.loads, self._spool):
            yield Job(key, File(*file), row, previous)


@contextmanager
def new_plan() -> Iterator[Plan]:
    with tempfile.TemporaryFile("w+") as spool:
        yield Plan(spool)


def compare(store: Store, entries: list[Entry], plan: Plan, report: IngestReport) -> None:
    """Plan the entries whose files are new or changed. Changed rows are written at once."""
    changed: dict[PointId, Payload] = {}
    with store.exclusive():
        for job in _with_previous(store, entries):
            own = job.previous[OWN] if job.previous else {}
            now = (storable(job.key), storable(job.file.path), job.file.size, job.file.mtime_ns)
            if not job.previous or now != (own["key"], own.get("path"), own.get("size"), own.get("mtime_ns")):
                plan.add(job)
            elif (columns := merge_columns(user_columns(job.previous), job.row)) != user_columns(
                job.previous
            ):
                changed[point_id(job.key)] = columns | {OWN: own}
                report.updated += 1
            else:
                report.unchanged += 1
        store.set_payloads(list(changed), list(changed.values()))


def _with_previous(store: Store, entries: list[Entry]) -> Iterator[Job]:
    ids = [point_id(entry.key) for entry in entries]
    points = store.retrieve(ids)
    if any(REPLACES in payload[OWN] for payload in points.payloads):
        finish_moves(store, points)
        points = store.retrieve(ids)
    stored = dict(zip(points.ids, points.payloads, strict=True))
    by_path = _stored_at(
        store, (entry.file.path for id, entry in zip(ids, entries, strict=True) if id not in stored)
    )
    for id, entry in zip(ids, entries, strict=True):
        path = entry.file.path
        if id in stored:
            yield Job(*entry, stored[id])
        elif entry.key != path:  # it is getting an id, and may have been stored under its path
            yield Job(*entry, by_path[path].pop(path, None))
        elif by_path[path]:  # it has ids from a catalogue that this run was not given
            yield from (Job(key, entry.file, entry.row, payload) for key, payload in by_path[path].items())
        else:
            yield Job(*entry, None)


def _stored_at(store: Store, paths: Iterable[str]) -> dict[str, dict[str, Payload]]:
    found: dict[str, dict[str, Payload]] = defaultdict(dict)
    for batch in batched(map(storable, paths), 256):
        for points in store.scroll([OneOf(PATH, batch)]):
            for payload in points.payloads:
                own = own_fields(payload)
                found[own["path"]][own["key"]] = payload
    return found
