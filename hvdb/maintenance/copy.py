"""Copying a collection with its notions to another database. Running it again copies only what differs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from more_itertools import chunked

from hvdb import progress
from hvdb.consent import Confirm, is_confirmed, refusal
from hvdb.errors import ConflictError, DamageError, InputError, Remedy, StoreError
from hvdb.filters import Filter
from hvdb.ingest.options import is_most
from hvdb.notions.indexing import (
    delete_notion,
    drop_unused_vectors,
    finish_index,
    start_index,
    unused_vectors,
)
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions
from hvdb.notions.writing import delete_points, write_points
from hvdb.parallel import in_parallel
from hvdb.ports import Layout, PointId, Points, Store
from hvdb.schema.columns import same_values
from hvdb.schema.problems import Failure
from hvdb.storage.base import Repository
from hvdb.storage.columns import register_columns, stored_forms, stored_kinds
from hvdb.storage.journal import pending_documents
from hvdb.storage.opening import Database
from hvdb.storage.own import OwnRepository
from hvdb.storage.removed import REMOVED
from hvdb.storage.sources import forget_sources, known_sources, remember_sources
from hvdb.storage.tags import TAGS

_TOLERANCE = 2e-3  # a step of float16 near one
_BATCHES_AT_ONCE = 3


@dataclass
class CopyReport:
    """What a copy did. All but the notions are counted in points.

    Attributes:
        copied: Written to the destination.
        unchanged: There already.
        removed: Pruned from the destination.
        extra: Only in the destination, and left there.
        notions: How many of the source's the destination now has.
        notions_removed: How many were pruned from the destination.
        failed: In a copy to another model, the files that could not be embedded. Their assets are left out.
    """

    copied: int = 0
    unchanged: int = 0
    removed: int = 0
    extra: int = 0
    notions: int = 0
    notions_removed: int = 0
    failed: list[Failure] = field(default_factory=list)


def copy(
    source: Repository, destination: Database, layout: Layout, *, prune: bool, confirm: Confirm
) -> CopyReport:
    is_new = check_copy(source, destination, source.record.uid, prune=prune, confirm=confirm)
    if prune and (unused := unused_vectors(source)):
        raise _damage(source, f"The vector {unused[0]} belongs to no notion, which may be lost.")
    notions = StoredNotions(source).all()
    is_cloned = is_new and layout == Layout() and source.store.clone_to(destination.store)
    target = destination.create(source.record, layout)
    copy_settings(source, target, prune)
    report = CopyReport(notions=len(notions))
    if prune:
        for name in set(StoredNotions(target).names()) - {notion.name for notion in notions}:
            delete_notion(target, name)
            report.notions_removed += 1
    building = _place_notions(notions, target)
    if is_cloned:
        report.copied = target.store.count()
    else:
        _copy_points(source.store, target, report, prune)
        _copy_journal(source.store, target.store)
    for notion in building:
        finish_index(target, notion)
    target.store.optimize()
    return report


def check_copy(source: Repository, destination: Database, uid: str, *, prune: bool, confirm: Confirm) -> bool:
    """Refuse what would harm the destination. Returns whether it is yet to be made."""
    if not source.is_sole_writer:
        raise InputError(f"{source.name!r} belongs to another application. Copy it with Qdrant's snapshots.")
    if (source.store.location, source.name) == (destination.store.location, destination.name):
        raise InputError("The source and the destination are the same collection.")
    _require_own_keys(source.store, destination.store)
    if faults := source.store.find_damage():
        raise _damage(source, faults[0])
    existing = destination.find_own("copy into it")
    if existing and existing.record.uid != uid:
        raise ConflictError(
            f"{destination.store.location} has another collection named {destination.name!r}.",
            Remedy("Choose a name with {}.", "--to-collection", "collection="),
        )
    if existing and prune:
        _require_no_accident(source, existing, confirm)
    return existing is None


def _require_own_keys(source: Store, target: Store) -> None:
    is_one_server = source.location.rstrip("/") == target.location.rstrip("/")
    if source.has_default_key and target.has_default_key and not is_one_server:
        raise InputError(
            "QDRANT_API_KEY would go to both servers. Open the destination with its own "
            'Connection(api_key=...), where "" sends none.'
        )


def _require_no_accident(source: Repository, target: Repository, confirm: Confirm) -> None:
    """An emptied source must never empty its backup."""
    going = sum(1 for _ in _extra_points(source.store, target.store, target.first_parts()))
    total = target.count_assets()
    doubt = f"{going:,} of the {total:,} assets in the destination would go, as {source.name!r} lacks them"
    if is_most(going, total) and not is_confirmed(confirm, doubt):
        raise refusal(f"Nothing was copied: {doubt}.")


def _damage(source: Repository, fault: str) -> DamageError:
    return DamageError(
        f"{source.name!r} is damaged, so nothing was copied. {fault}",
        Remedy("See {}.", "`hvdb check`", "check()"),
    )


def copy_settings(source: Repository, target: OwnRepository, prune: bool) -> None:
    if source.record.has_parts:
        target.expect_parts()
    if source.record.videos != target.record.videos:
        target.update_record(videos=source.record.videos)
    register_columns(target.store, stored_kinds(source.store), stored_forms(source.store))
    for name in (TAGS, REMOVED):
        if document := source.store.read_document(name):
            target.store.write_document(name, document)
    folders = known_sources(source.store)
    if prune:
        forgotten = {each.path for each in known_sources(target.store)} - {each.path for each in folders}
        forget_sources(target.store, forgotten)
    remember_sources(target.store, folders)


def _copy_journal(source: Store, target: Store) -> None:
    """If the source's last ingest was stopped half way, the copy's next one has to finish it too."""
    pending = pending_documents(source)
    for name in set(pending_documents(target)).difference(pending):
        target.delete_document(name)
    for name in pending:
        if data := source.read_document(name):
            target.write_document(name, data)


def _place_notions(notions: list[Notion], target: Repository) -> list[Notion]:
    """Notions go first, so that each point is written once, with all its vectors."""
    stored, building = StoredNotions(target), []
    why_no_index = target.store.why_no_new_vectors()
    for notion in notions:
        present = stored.find(notion.name)
        if present and present.indexed and present.vector == notion.vector and present.projects_like(notion):
            if present.auto_refit != notion.auto_refit:
                stored.put(replace(notion, index="ready"))
            continue
        if notion.vector and not why_no_index:
            building.append(start_index(target, notion, "building"))
            continue
        if notion.vector:
            progress.log.warning("%r is copied without its index: %s.", notion.name, why_no_index)
        stored.put(notion.unindexed())
    drop_unused_vectors(target)
    return building


def _copy_points(source: Store, target: Repository, report: CopyReport, prune: bool) -> None:
    # While a server stores one batch, the next is made ready. A folder is written by this very process.
    each_batch = partial(in_parallel, threads=_BATCHES_AT_ONCE) if target.store.is_server else map
    batches = source.scroll(vectors=[target.record.vector])
    with progress.task("Copying", source.count()) as advance:
        for size, copied in each_batch(partial(_copy_batch, target), batches):
            report.copied += copied
            report.unchanged += size - copied
            advance(size)
    report.extra = max(0, target.store.count() - report.copied - report.unchanged)
    if prune:  # whatever the counts say: a strict server may only estimate them
        report.removed, report.extra = _remove_extra(source, target), 0


def _copy_batch(target: Repository, points: Points) -> tuple[int, int]:
    """Returns the number of points, and how many of them had to be written."""
    rows = _differing_rows(points, target)
    if rows:
        ids, payloads = [points.ids[row] for row in rows], [points.payloads[row] for row in rows]
        write_points(target, ids, payloads, points.vectors[target.record.vector][rows])
        if wrong := _differing_rows(points, target):
            raise StoreError(
                f"The point {points.ids[wrong[0]]} reads back differently from how it was written."
            )
    return len(points), len(rows)


def _differing_rows(points: Points, target: Repository) -> list[int]:
    vector = target.record.vector
    stored = target.store.retrieve(points.ids, vectors=[vector])
    stored_row = {id: row for row, id in enumerate(stored.ids)}

    def is_there(row: int) -> bool:
        other = stored_row.get(points.ids[row])
        return (
            other is not None
            and np.abs(stored.vectors[vector][other] - points.vectors[vector][row]).max() <= _TOLERANCE
            and same_values(stored.payloads[other], points.payloads[row])
        )

    return [row for row in range(len(points)) if not is_there(row)]


def _extra_points(source: Store, target: Store, where: Filter = ()) -> Iterator[PointId]:
    for points in target.scroll(where, payload=False):
        yield from set(points.ids).difference(source.retrieve(points.ids, payload=False).ids)


def _remove_extra(source: Store, target: Repository) -> int:
    extra = list(_extra_points(source, target.store))
    for batch in chunked(extra, 512):
        delete_points(target, batch)
    return len(extra)
