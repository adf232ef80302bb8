"""Ingesting embeddings that were computed elsewhere."""

import os
from collections.abc import Iterable, Sequence

import numpy as np
import xxhash
from more_itertools import chunked, take
from msgspec.structs import replace

from hvdb import progress
from hvdb.arrays import Array
from hvdb.catalogue.catalogue import Catalogue, Metadata
from hvdb.consent import Confirm
from hvdb.errors import InputError, Remedy
from hvdb.files import StrPath, require_file
from hvdb.geometry.manifolds import manifold_of
from hvdb.ingest.catalogues import open_catalogue, require_kinds_kept
from hvdb.ingest.commit import Content, commit, content_of, finish_stopped_commits
from hvdb.ingest.drafts import Change
from hvdb.ingest.exported import ExportedAsset, ExportedTable, is_exported
from hvdb.ingest.report import IngestReport, Tally
from hvdb.notions.writing import finish_writing
from hvdb.ports import Layout
from hvdb.schema.asset import Asset, Part
from hvdb.schema.columns import merge_columns
from hvdb.schema.listing import Listing
from hvdb.storage.assets import assets_with_keys
from hvdb.storage.columns import register_columns
from hvdb.storage.model import CollectionModel, clip_remedies
from hvdb.storage.opening import Database
from hvdb.storage.own import OwnRepository
from hvdb.storage.record import Record, new_record
from hvdb.storage.tags import filled_names

MAX_DIM = 8192
_BATCH = 512


def ingest_vectors(
    database: Database,
    model: CollectionModel,
    source: StrPath | Array,
    metadata: Metadata,
    layout: Layout,
    confirm: Confirm,
) -> IngestReport:
    """Row i of the vectors belongs to row i of the catalogue. All is checked before anything is written."""
    if not metadata.id_column:
        raise InputError(
            "Vectors need ids.", Remedy("Name the column of them with {}.", "--id-column", "id_column=")
        )
    vectors, existing = _load(source), database.find_own("add or change any")
    catalogue: Catalogue | ExportedTable
    ids: Sequence[str | None]
    if is_exported(metadata):
        catalogue = ExportedTable(database.store, metadata, left_out=filled_names(database.store))
        ids = catalogue.ids
    else:
        catalogue = open_catalogue(database.store, metadata, needs_paths=False)
        ids = [listing.id for listing in catalogue.for_vectors()]
    if len(ids) != len(vectors):
        raise InputError(f"There are {len(vectors):,} vectors, and {catalogue.name} has {len(ids):,} rows.")
    record = existing.record if existing else None
    info = model.encoder(record).info if model.chosen else None
    record = record or new_record(info.dim if info else vectors.shape[1], info)
    _validate(vectors, record, ids)
    require_kinds_kept(database.store, catalogue.name, catalogue.kinds, confirm)

    repository = database.create(record, layout)
    if info:
        model.require_same(repository.record, info)  # another process may have made it
    finish_stopped_commits(repository)
    register_columns(database.store, catalogue.kinds, catalogue.forms)
    tally, start = Tally(), 0
    with progress.task("Storing vectors", len(ids)) as advance:
        for listings in chunked(_listings(catalogue), _BATCH):
            count = sum(map(_vector_count, listings))
            _write(repository, listings, np.asarray(vectors[start : start + count], np.float32), tally)
            start += count
            advance(count)
    finish_writing(repository)
    return tally.report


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


def _validate(vectors: Array, record: Record, ids: Sequence[str | None]) -> None:
    if vectors.shape[1] != record.dim:
        raise InputError(
            f"The vectors have {vectors.shape[1]} dimensions, and {record.dim} are needed here.",
            *clip_remedies(record.model, vectors.shape[1]),
        )
    geometry = manifold_of(record.model.curvature if record.model else None)
    for start in range(0, len(vectors), 8192):
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = np.linalg.norm(np.asarray(vectors[start : start + 8192], np.float32), axis=1)
        faults = {
            "holds NaN or infinity": ~np.isfinite(lengths),
            "is all zeros": lengths < 1e-12,
            "lies outside the model's ball": ~geometry.contains(lengths),
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                index = start + int(is_faulty.argmax())
                raise InputError(f"Vector {index} (id {ids[index]!r}) {fault}. Nothing was written.")


def _listings(catalogue: Catalogue | ExportedTable) -> Iterable[Listing | ExportedAsset]:
    return catalogue.assets() if isinstance(catalogue, ExportedTable) else catalogue.for_vectors()


def _vector_count(listing: Listing | ExportedAsset) -> int:
    return len(listing.parts) if isinstance(listing, ExportedAsset) else 1


def _write(
    repository: OwnRepository, listings: Sequence[Listing | ExportedAsset], vectors: Array, tally: Tally
) -> None:
    with repository.store.exclusive():
        stored = assets_with_keys(repository.store, (str(listing.id) for listing in listings))
        changes, unused = [], iter(vectors)
        vector_by_content: dict[Content, Array] = {}
        for listing in listings:
            before, own = stored.get(str(listing.id)), take(_vector_count(listing), unused)
            hashes = [xxhash.xxh3_128_hexdigest(vector.tobytes()) for vector in own]
            if isinstance(listing, ExportedAsset):
                parts = tuple(map(_with_vector, listing.parts, hashes))
            else:
                parts = _parts(before, listing, hashes[0])
            columns = merge_columns(before.columns if before else {}, listing.columns)
            changes.append(Change(before, Asset(str(listing.id), columns, parts)))
            vector_by_content.update(zip(map(content_of, parts), own, strict=False))
        commit(repository, changes, vector_by_content)
    for change in changes:
        tally.count_change(change, was_asked_for=True)


def _parts(before: Asset | None, listing: Listing, vector_hash: str) -> tuple[Part, ...]:
    """The vector replaces that of the first part. Its file stays, unless the row names another."""
    path = listing.paths[0] if listing.paths else None
    if not before or path not in (None, before.parts[0].path):
        return (Part(path=path, hash=vector_hash),)
    first, *others = before.parts
    return (_with_vector(first, vector_hash), *others)


def _with_vector(part: Part, vector_hash: str) -> Part:
    was_read_from_a_file = part.root is not None
    return replace(part, vector_hash=vector_hash) if was_read_from_a_file else replace(part, hash=vector_hash)
