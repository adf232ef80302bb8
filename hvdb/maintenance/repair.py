"""Rebuilding what a check finds damaged, from what is sound and from the photos."""

import uuid
from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import chunked

from hvdb.errors import InputError, Remedy
from hvdb.ingest.commit import content_of, finish_stopped_commits, vectors_of
from hvdb.ingest.disk import files_of
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.read_files import Reader, Reading
from hvdb.ingest.refresh import refresh
from hvdb.maintenance.check import CheckReport, Findings, inspect, inspect_contents
from hvdb.notions.indexing import drop_unused_vectors, finish_index, start_index, unused_vectors
from hvdb.notions.writing import write_points
from hvdb.ports import Layout, PointId
from hvdb.progress import task
from hvdb.schema.limits import MAX_PIXELS
from hvdb.schema.payload import OWN, from_payload
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.base import Repository
from hvdb.storage.columns import index_columns, register_columns
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.record import Record, write_record
from hvdb.storage.sources import known_sources
from hvdb.storage.thumbnail_cache import forget_all_thumbnails

_LOSSES = (
    "Some data could not be saved, so a backup may hold more than this collection does. "
    "To keep it safe, `copy` no longer writes into the earlier backups."
)


def repair(database: Database, model: CollectionModel) -> CheckReport:
    """Each stage mends what kept the check from going further, and looks again."""
    findings = inspect(database)
    if not findings.problems:
        return findings.report()
    store, done = database.store, []
    has_losses = False
    if findings.has_damaged_files:
        salvaged = store.salvage()
        where = f" The damaged ones are in {salvaged.kept_in}." if salvaged.kept_in else ""
        done.append(f"Mended the database's files.{where}")
        has_losses = salvaged.has_losses
        is_anything_left = store.vectors() or store.documents()
        findings = inspect_contents(database) if is_anything_left else Findings(has_lost_record=True)
    if findings.has_lost_record:
        _write_new_record(database, model)
        done.append("Wrote a new record.")
        findings, has_losses = inspect_contents(database), True
    for document in findings.damaged_documents:
        store.delete_document(document)
        done.append(f"Deleted the damaged document {document}.")
        has_losses = True

    repository = database.to_keep_notions()
    if repository.is_sole_writer:
        own = database.create(repository.record, Layout())
        finish_stopped_commits(own)
        index_columns(store)
        if has_losses:
            forget_all_thumbnails(own)
            own.update_record(uid=uuid.uuid4().hex)
            done.append(_LOSSES)
    findings = inspect_contents(database)
    done += _mend_contents(repository, model, findings)
    if repository.is_sole_writer and (has_losses or findings.incomplete_keys):
        done += _ingest_again(database, model)
    return inspect(database).report(done)


def _write_new_record(database: Database, model: CollectionModel) -> None:
    """Nothing else says which model made the vectors."""
    if not model.chosen:
        raise InputError(
            "The collection's record is lost, and with it the name of its model.",
            Remedy("Name the model that it was made with: {}.", "--model", "model="),
        )
    info = model.encoder(None).info
    record = Record(info.dim, info, has_parts=True)
    if stored := database.store.vectors().get(record.vector):
        model.require_same(Record(stored.dim, info), info)
    write_record(database.store, record)


def _mend_contents(repository: Repository, model: CollectionModel, findings: Findings) -> Iterator[str]:
    if findings.unknown_columns:
        register_columns(repository.store, findings.unknown_columns, {})
        yield f"Listed the columns again: {', '.join(sorted(findings.unknown_columns))}."
    if unused := unused_vectors(repository):
        drop_unused_vectors(repository)
        yield f"Dropped the vectors that belong to no notion: {', '.join(unused)}."
    for notion in findings.notions_to_index:
        finish_index(repository, start_index(repository, notion, "building"))
        yield f"Indexed the notion {notion.name!r} again."
    if findings.without_vector:
        count = _embed_again(repository, model, findings.without_vector)
        yield f"Embedded {count:,} of the {len(findings.without_vector):,} points that had no vector."


def _embed_again(repository: Repository, model: CollectionModel, ids: Sequence[PointId]) -> int:
    """The others are marked, so that their file or vector is stored again whenever it is next ingested."""
    store, view, count = repository.store, FileSystems(), 0
    with task("Embedding", len(ids)) as advance:
        for batch in chunked(ids, 64):
            points = store.retrieve(batch)
            parts = [from_payload(payload).part for payload in points.payloads]
            readings: list[Reading] = []
            if files := files_of(parts, view):
                reader = Reader(model.encoder(repository.record), lambda hash, turn: None, MAX_PIXELS)
                readings = [each for each in reader.read(files).values() if isinstance(each, Reading)]
            vectors = vectors_of(readings)
            embedded, marked = {}, {}
            for id, payload, part in zip(points.ids, points.payloads, parts, strict=True):
                if (vector := vectors.get(content_of(part))) is not None:
                    embedded[id] = payload, vector
                else:
                    stamps = ("mtime_ns", "sketch", "vector_hash") if part.root else ("hash",)
                    marked[id] = payload | {OWN: {k: v for k, v in payload[OWN].items() if k not in stamps}}
            if embedded:
                payloads, rows = zip(*embedded.values(), strict=True)
                write_points(repository, list(embedded), payloads, np.stack(rows))
            store.set_payloads(list(marked), list(marked.values()))
            count += len(embedded)
            advance(len(batch))
    return count


def _ingest_again(database: Database, model: CollectionModel) -> Iterator[str]:
    if not known_sources(database.store):
        yield "The collection has no folders on record. If points are lost, ingest their files again."
    elif added := refresh(database, model, IngestOptions()).added:
        yield (
            f"Ingested {added:,} files that the collection did not have. "
            "If they had ids or columns from a catalogue that it does not remember, ingest that again."
        )
