"""Copying a collection with its notions to another database. Running it again copies only what differs."""

from dataclasses import dataclass, replace

import numpy as np

from hvdb import progress
from hvdb.arrays import batched
from hvdb.errors import ConflictError, InputError, StoreError
from hvdb.ingest.writing import write_points
from hvdb.notions.indexing import build_index, drop_unused_vectors
from hvdb.notions.notion import Notion
from hvdb.ports import Cloning, Layout, Points, Store
from hvdb.repository.backend import Backend
from hvdb.repository.columns import register_columns, stored_kinds
from hvdb.schema.record import Record, vector_spec

_TOLERANCE = 2e-3  # a step of float16 near one


@dataclass
class CopyReport:
    copied: int = 0
    unchanged: int = 0
    removed: int = 0
    extra: int = 0  # points that only the destination has
    notions: int = 0


def copy(source: Backend, target: Backend, layout: Layout, *, prune: bool) -> CopyReport:
    record = source.record()
    if record.adoption:
        raise InputError(f"{source.name!r} belongs to another application. Copy it with Qdrant's snapshots.")
    if (source.store.location, source.name) == (target.store.location, target.name):
        raise InputError("The source and the destination are the same collection.")
    existing = target.own_record("copy into it")
    if existing and existing.uid != record.uid:
        raise ConflictError(
            f"{target.store.location} has another collection named {target.name!r}. "
            "Choose a name with --to-collection."
        )
    cloned = not existing and layout == Layout() and _clone(source.store, target.store)
    target.create(record, layout)
    register_columns(target.store, stored_kinds(source.store))
    notions = source.shelf.all()
    building = _place_notions(notions, target)
    report = CopyReport(notions=len(notions))
    if cloned:
        report.copied = target.store.count()
    else:
        _copy_points(source.store, target, record, report, prune)
    for notion in building:
        build_index(target, record, notion)
    target.store.optimize()
    return report


def _clone(source: Store, target: Store) -> bool:
    return isinstance(source, Cloning) and source.clone_to(target)


def _place_notions(notions: list[Notion], target: Backend) -> list[Notion]:
    """Notions go first, so that each point is written once, with all its vectors."""
    reason, building = target.store.why_no_new_vectors(), []
    for notion in notions:
        present = target.shelf.find(notion.name)
        if notion.vector and present and present.indexed and present.vector == notion.vector:
            continue
        if notion.vector and not reason:
            target.shelf.put(placed := replace(notion, index="building"))
            target.store.add_vector(notion.vector, vector_spec(notion.dim, notion.curvature))
            building.append(placed)
        else:
            if notion.vector:
                progress.log.warning("%r is copied without its index: %s.", notion.name, reason)
            target.shelf.put(notion.unindexed())
    drop_unused_vectors(target)
    return building


def _copy_points(source: Store, target: Backend, record: Record, report: CopyReport, prune: bool) -> None:
    with progress.task("Copying", source.count()) as advance:
        for points in source.scroll(vectors=[record.vector]):
            _copy_batch(points, target, record, report)
            advance(len(points))
    report.extra = max(0, target.store.count() - report.copied - report.unchanged)
    if report.extra and prune:
        report.removed, report.extra = _remove_extra(source, target.store), 0


def _copy_batch(points: Points, target: Backend, record: Record, report: CopyReport) -> None:
    rows = _differing(points, target.store, record.vector)
    if rows:
        ids, payloads = [points.ids[row] for row in rows], [points.payloads[row] for row in rows]
        write_points(target, record, ids, payloads, points.vectors[record.vector][rows])
        if wrong := _differing(points, target.store, record.vector):
            raise StoreError(
                f"The point {points.ids[wrong[0]]} reads back differently from how it was written."
            )
    report.copied += len(rows)
    report.unchanged += len(points) - len(rows)


def _differing(points: Points, store: Store, vector: str) -> list[int]:
    stored = store.retrieve(points.ids, vectors=[vector])
    if not stored:
        return list(range(len(points)))
    row_of = {id: row for row, id in enumerate(stored.ids)}
    rows = [row_of.get(id, 0) for id in points.ids]
    is_close = np.abs(stored.vectors[vector][rows] - points.vectors[vector]).max(axis=1) <= _TOLERANCE
    return [
        place
        for place, (id, row) in enumerate(zip(points.ids, rows, strict=True))
        if not (id in row_of and is_close[place] and stored.payloads[row] == points.payloads[place])
    ]


def _remove_extra(source: Store, target: Store) -> int:
    extra = [
        id
        for points in target.scroll(payload=False)
        for id in set(points.ids).difference(source.retrieve(points.ids, payload=False).ids)
    ]
    for batch in batched(extra, 512):
        target.delete(batch)
    return len(extra)
