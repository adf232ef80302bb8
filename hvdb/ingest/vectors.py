"""Ingesting embeddings that were computed elsewhere."""

import os
from collections.abc import Sequence

import numpy as np
import xxhash

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.files import StrPath, require_file
from hvdb.ingest.report import IngestReport
from hvdb.ingest.writing import finish_writing, write_points
from hvdb.ports import Layout
from hvdb.repository.backend import Backend
from hvdb.repository.columns import register_columns, stored_kinds
from hvdb.repository.model import clip_remedies
from hvdb.schema.payload import make_payload, merge_columns, point_id, user_columns
from hvdb.schema.problems import Failure
from hvdb.schema.record import Record
from hvdb.tables.catalogue import Catalog, Metadata, Row
from hvdb.tables.table import resolve_path

MAX_DIM = 8192
_BATCH = 512


def ingest_vectors(
    backend: Backend, source: StrPath | Array, metadata: Metadata, layout: Layout
) -> IngestReport:
    """Row i of the vectors belongs to row i of the CSV. All is checked before anything is written."""
    if not metadata.id_column:
        raise InputError("Vectors need ids. Name the CSV's column of them with --id-column.")
    vectors, record = _load(source), backend.own_record("add or change any")
    catalog = Catalog(metadata, stored_kinds(backend.store), needs_paths=False)
    problems: list[Failure] = []
    rows = list(catalog.distinct_rows(problems))
    if problems:
        more = f" (and {len(problems) - 1} more rows)" if len(problems) > 1 else ""
        raise InputError(
            f"{problems[0].reason}{more}. Each vector needs an id of its own; nothing was written."
        )
    if len(rows) != len(vectors):
        raise InputError(f"There are {len(vectors):,} vectors, and {catalog.file} has {len(rows):,} rows.")
    model = backend.encoder(record).info if backend.model else None
    record = record or Record(model.dim if model else vectors.shape[1], model)
    _validate(vectors, record, rows)
    record = backend.create(record, layout)
    register_columns(backend.store, catalog.kinds)
    report = IngestReport()
    with progress.task("Storing vectors", len(rows)) as advance:
        for start in range(0, len(rows), _BATCH):
            block = slice(start, start + _BATCH)
            with backend.store.exclusive():
                _write(
                    backend,
                    record,
                    np.asarray(vectors[block], np.float32),
                    rows[block],
                    catalog.folder,
                    report,
                )
            advance(len(rows[block]))
    finish_writing(backend, record)
    return report


def _load(source: StrPath | Array) -> Array:
    if isinstance(source, str | os.PathLike):
        try:
            source = np.lib.format.open_memmap(require_file(source), mode="r")
        except (ValueError, EOFError, IsADirectoryError) as error:
            raise InputError(f"{source} is not a .npy file of numbers. Write one with numpy.save.") from error
    vectors = np.asarray(source)
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not vectors.size or vectors.shape[1] > MAX_DIM:
        raise InputError(
            f"Vectors must be rows of up to {MAX_DIM:,} numbers, and these have shape {vectors.shape} "
            f"and type {vectors.dtype}."
        )
    return vectors


def _validate(vectors: Array, record: Record, rows: Sequence[Row]) -> None:
    if vectors.shape[1] != record.dim:
        raise InputError(
            f"The vectors have {vectors.shape[1]} dimensions, and {record.dim} are needed here.",
            *clip_remedies(record.model, vectors.shape[1]),
        )
    for start in range(0, len(vectors), 8192):
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = np.linalg.norm(np.asarray(vectors[start : start + 8192], np.float32), axis=1)
        faults = {
            "holds NaN or infinity": ~np.isfinite(lengths),
            "is all zeros": lengths < 1e-12,
            "lies outside the model's ball": np.nan_to_num(lengths) * (record.curvature or 0) ** 0.5 >= 1,
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                index = start + int(is_faulty.argmax())
                raise InputError(f"Vector {index} (id {rows[index].id!r}) {fault}. Nothing was written.")


def _write(
    backend: Backend, record: Record, vectors: Array, rows: Sequence[Row], folder: str, report: IngestReport
) -> None:
    ids = [point_id(str(row.id)) for row in rows]
    points = backend.store.retrieve(ids)
    stored = dict(zip(points.ids, points.payloads, strict=True))
    changed, payloads = [], []
    for place, (id, row) in enumerate(zip(ids, rows, strict=True)):
        previous = stored.get(id)
        payload = make_payload(
            merge_columns(user_columns(previous or {}), row.columns),
            str(row.id),
            resolve_path(folder, row.path) if row.path else None,
            hash=xxhash.xxh3_128_hexdigest(vectors[place].tobytes()),
        )
        report.count("added" if previous is None else "unchanged" if payload == previous else "updated")
        if payload != previous:
            changed.append(place)
            payloads.append(payload)
    if changed:
        write_points(backend, record, [ids[place] for place in changed], payloads, vectors[changed])
