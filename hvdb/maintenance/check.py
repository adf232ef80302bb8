"""Verifying a collection: the database's files, the documents, the points and the notions' vectors."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from hvdb import progress
from hvdb.errors import FormatError, NewerFormatError
from hvdb.files import is_url
from hvdb.filters import HasVector, Not
from hvdb.notions.indexing import unused_vectors
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions
from hvdb.ports import FieldKind, Payload, PointId, Store
from hvdb.schema.asset import Part
from hvdb.schema.columns import common_kind, kind_of
from hvdb.schema.payload import OWN, StoredPart, from_payload, point_id
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.base import Repository
from hvdb.storage.columns import COLUMNS, FORMS, stored_forms, stored_kinds
from hvdb.storage.journal import pending_documents, read_pending
from hvdb.storage.opening import Database
from hvdb.storage.removed import REMOVED, read_removed
from hvdb.storage.sources import SOURCES, known_sources
from hvdb.storage.tags import TAGS, tag_columns

_TOLERANCE = 0.01  # well above float16's rounding, and far below another projection
_FILES_AT_ONCE = 2048


@dataclass(frozen=True)
class CheckReport:
    """What a check found.

    Attributes:
        problems: A sentence for each fault. After a repair, for those that are left.
        notes: What is not a fault of the collection, such as photos that have changed since their ingest.
        repaired: A sentence for each thing that a repair did.
        points: How many were read.
    """

    problems: list[str]
    notes: list[str]
    repaired: list[str]
    points: int

    @property
    def is_sound(self) -> bool:
        """Whether there is no problem."""
        return not self.problems


@dataclass
class Findings:
    """The problems in words, and what a repair needs to know of them."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    points: int = 0
    has_damaged_files: bool = False
    has_lost_record: bool = False
    damaged_documents: list[str] = field(default_factory=list)
    unknown_columns: dict[str, FieldKind] = field(default_factory=dict)
    without_vector: list[PointId] = field(default_factory=list)
    incomplete_keys: list[str] = field(default_factory=list)
    notions_to_index: list[Notion] = field(default_factory=list)

    def report(self, repaired: list[str] | None = None) -> CheckReport:
        return CheckReport(self.problems, self.notes, repaired or [], self.points)


def inspect(database: Database) -> Findings:
    """Each stage trusts what the ones before it have verified, so it stops at the first that is damaged."""
    if faults := database.store.find_damage():
        return Findings(problems=faults, has_damaged_files=True)
    return inspect_contents(database)


def inspect_contents(database: Database) -> Findings:
    """The stages after the first, for a database whose files are known to be sound."""
    store, findings = database.store, Findings()
    if _has_lost_record(database):
        return Findings(problems=["The collection's record is missing or damaged."], has_lost_record=True)
    repository = database.to_keep_notions()
    _check_documents(repository, findings)
    if findings.damaged_documents:
        return findings
    if repository.record.vector not in store.vectors():
        findings.problems.append("The collection has a record, and no place for points.")
        return findings
    findings.points = store.count()
    if repository.is_sole_writer:
        _check_points(repository, findings)
    _check_notions(repository, findings)
    return findings


def _has_lost_record(database: Database) -> bool:
    if _damage_to(database.stored_record):
        return True
    if database.stored_record() or not database.store.vectors():
        return False
    first = next(database.store.scroll(batch=1), None)
    return first is not None and any(OWN in payload for payload in first.payloads)


def _check_documents(repository: Repository, findings: Findings) -> None:
    store, notions = repository.store, StoredNotions(repository)
    readers: dict[str, Callable[[], object]] = {
        COLUMNS: partial(stored_kinds, store),
        FORMS: partial(stored_forms, store),
        SOURCES: partial(known_sources, store),
        REMOVED: partial(read_removed, store),
        TAGS: partial(tag_columns, store),
        **{name: partial(read_pending, store, name) for name in pending_documents(store)},
        **{notions.document_of(name): partial(notions.find, name) for name in notions.names()},
    }
    for document, read in readers.items():
        if cause := _damage_to(read):
            findings.problems.append(cause)
            findings.damaged_documents.append(document)
    if pending_documents(store):
        findings.notes.append("An ingest is running, or was stopped. The next one finishes its writes.")


def _damage_to(read: Callable[[], object]) -> str | None:
    try:
        read()
    except NewerFormatError:
        raise  # it is not damaged, and a repair must not take it for that
    except FormatError as error:
        return error.cause
    return None


def _check_points(repository: Repository, findings: Findings) -> None:
    store, known_columns = repository.store, stored_kinds(repository.store)
    strangers: list[PointId] = []
    lacking_parts: dict[str, int] = {}
    files: Counter[str] = Counter()
    view, unseen = FileSystems(), []
    listed = 0
    for id, payload in _each_point(store, findings.points):
        listed += 1
        if not (stored := _own_part(id, payload)):
            strangers.append(id)
            continue
        if stored.total > 1:
            lacking_parts[stored.key] = lacking_parts.get(stored.key, stored.total) - 1
        for name in stored.columns.keys() - known_columns.keys():
            kind = kind_of(stored.columns[name]) or "text"
            findings.unknown_columns[name] = common_kind(findings.unknown_columns.get(name), kind)
        if stored.part.root and not stored.part.region and (stored.part.time is None or not stored.number):
            unseen.append(stored.part)
        if len(unseen) >= _FILES_AT_ONCE:
            files.update(_states_of_files(unseen, view))
            unseen.clear()
    files.update(_states_of_files(unseen, view))

    findings.incomplete_keys = [key for key, lacking in lacking_parts.items() if lacking]
    findings.without_vector = _without_sound_vector(repository)
    if listed != findings.points:
        findings.problems.append(f"The store counts {findings.points:,} points, and lists {listed:,}.")
    for faulty, what in (
        (strangers, "Points that hvdb did not write, or whose fields are damaged"),
        (findings.without_vector, "Points with no vector, which no search finds"),
        (findings.incomplete_keys, "Assets that lack some of their pictures"),
        (list(findings.unknown_columns), "Columns that the collection does not list"),
    ):
        if faulty:
            findings.problems.append(f"{what}: {len(faulty):,}, such as {faulty[0]}.")
    for state in ("missing", "out of reach", "changed since they were ingested"):
        if files[state]:
            findings.notes.append(f"Files that are {state}: {files[state]:,}.")


def _each_point(store: Store, total: int) -> Iterator[tuple[PointId, Payload]]:
    with progress.task("Checking the points", total) as advance:
        for points in store.scroll(batch=2048):
            yield from zip(points.ids, points.payloads, strict=True)
            advance(len(points))


def _own_part(id: PointId, payload: Payload) -> StoredPart | None:
    try:
        stored = from_payload(payload)
    except FormatError:
        return None
    return stored if id == point_id(stored.key, stored.number) else None


def _states_of_files(parts: list[Part], view: FileSystems) -> list[str]:
    view.expect(files=(str(part.path) for part in parts))
    return [_state_of_file(part, view) for part in parts]


def _state_of_file(part: Part, view: FileSystems) -> str:
    try:
        status = view.status(str(part.path))
    except OSError:
        return "out of reach" if is_url(part.path) and not view.is_gone(str(part.path)) else "missing"
    is_same = (status.size, status.mtime_ns, status.etag) == (part.size, part.mtime_ns, part.etag)
    return "as stored" if is_same and not part.displaced else "changed since they were ingested"


def _without_sound_vector(repository: Repository) -> list[PointId]:
    lacking = repository.store.scroll([Not(HasVector(repository.record.vector))], payload=False)
    faulty = [id for points in lacking for id in points.ids]
    for ids, _, embeddings in repository.stream():
        is_sound = np.isfinite(embeddings).all(axis=1) & embeddings.any(axis=1)
        faulty += [ids[row] for row in np.flatnonzero(~is_sound)]
    return faulty


def _check_notions(repository: Repository, findings: Findings) -> None:
    for notion in StoredNotions(repository).all():
        if fault := _fault_of_index(repository, notion, set(findings.without_vector)):
            findings.problems.append(f"The index of the notion {notion.name!r} {fault}.")
            findings.notions_to_index.append(notion)
    for name in unused_vectors(repository):
        findings.problems.append(f"The vector {name} belongs to no notion.")


def _fault_of_index(repository: Repository, notion: Notion, excused: set[PointId]) -> str | None:
    store, own_vector = repository.store, repository.record.vector
    if notion.index == "none":
        return None
    if not (notion.indexed and notion.vector):
        return "was not finished"
    if store.vectors().get(notion.vector) != notion.manifold.vector_spec(notion.dim):
        return "is missing"
    if not repository.is_sole_writer:  # searches allow for what the owner has written since
        return None
    wrong = store.count([HasVector(own_vector), Not(HasVector(notion.vector))])
    for points in store.scroll(vectors=[own_vector, notion.vector], payload=False):
        if points:
            expected = notion.project(repository.geometry.normalise(points.vectors[own_vector]))
            is_right = np.abs(points.vectors[notion.vector] - expected).max(axis=1) <= _TOLERANCE
            wrong += sum(points.ids[row] not in excused for row in np.flatnonzero(~is_right))
    return f"is wrong or missing for {wrong:,} points" if wrong else None
