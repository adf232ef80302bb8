"""Ingesting embeddings that were computed elsewhere."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import xxhash
from more_itertools import chunked, take
from msgspec.structs import replace

from hvdb import progress
from hvdb.arrays import Array
from hvdb.catalogue.catalogue import Catalogue
from hvdb.consent import Confirm
from hvdb.errors import InputError
from hvdb.files import is_url
from hvdb.geometry.manifolds import manifold_of
from hvdb.ingest.catalogues import improve_kinds, joined_kinds, open_catalogue, require_kinds_kept
from hvdb.ingest.commit import Content, commit, content_of, finish_stopped_commits
from hvdb.ingest.drafts import Change
from hvdb.ingest.exported import ExportedAsset, ExportedTable, is_exported
from hvdb.ingest.report import IngestReport, Tally
from hvdb.ingest.vector_files import Vectors
from hvdb.ingest.vector_shards import Shard
from hvdb.notions.writing import finish_writing
from hvdb.ports import FieldKind, Layout, Store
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

_BATCH = 512


def ingest_vectors(
    database: Database, model: CollectionModel, shards: Sequence[Shard], layout: Layout, confirm: Confirm
) -> IngestReport:
    """Row i of a shard's vectors belongs to row i of its table. All is checked before anything is written."""
    store, existing = database.store, database.find_own("add or change any")
    record = existing.record if existing else None
    info = model.encoder(record).info if model.chosen else None
    record = record or new_record(info.dim if info else shards[0].vectors.dim, info)
    for choice in dict.fromkeys(shard.vectors.choice for shard in shards if shard.vectors.choice):
        progress.log.info("%s", choice)
    tables = _Tables(store, shards)
    tables.check(record)
    require_kinds_kept(store, tables.name, tables.kinds, tables.codes, confirm)

    repository = database.create(record, layout)
    if info:
        model.require_same(repository.record, info)  # another process may have made it
    finish_stopped_commits(repository)
    register_columns(store, tables.kinds, tables.forms)
    tally, absent = Tally(), None
    with progress.task("Storing vectors", sum(shard.vectors.count for shard in shards)) as advance:
        for shard, table in tables:
            vectors = chain.from_iterable(np.asarray(batch, np.float32) for batch in shard.vectors.batches())
            for listings in chunked(_listings(table, shard), _BATCH):
                count = sum(map(_vector_count, listings))
                _write(repository, listings, take(count, vectors), tally)
                absent = absent or _absent_picture(listings[0])  # looking for each would be slow
                advance(count)
    if absent:
        progress.log.warning(
            "The table names pictures that are not there, such as %s. Their vectors are stored. "
            "To see them, put the files there, or ingest again with the right paths.",
            absent,
        )
    if isinstance(table, Catalogue):
        improve_kinds(store, table)
    finish_writing(repository)
    return tally.report


class _Tables:
    """The shards' tables. Of several files one is in memory at a time, so each is read twice."""

    def __init__(self, store: Store, shards: Sequence[Shard]) -> None:
        self._store, self._shards = store, shards
        self._kept: dict[int, Catalogue | ExportedTable] = {}
        self.name = ""
        self.kinds: dict[str, FieldKind] = {}
        self.forms: dict[str, str] = {}
        self.codes: set[str] = set()

    def __iter__(self) -> Iterator[tuple[Shard, Catalogue | ExportedTable]]:
        for number, shard in enumerate(self._shards):
            table = self._kept[number] if number in self._kept else self._read(shard)
            if isinstance(table, Catalogue):
                table.read_as_text(name for name, kind in self.kinds.items() if kind == "text")
            file = shard.metadata.file
            if len(self._shards) == 1 or not (isinstance(file, str | os.PathLike) and os.path.isfile(file)):
                self._kept[number] = table
            yield shard, table

    def check(self, record: Record) -> None:
        """Raises InputError at any fault, and learns the columns."""
        id_hashes = []
        for shard, table in self:
            ids = _ids(table)
            if len(ids) != shard.vectors.count:
                raise InputError(
                    f"There are {shard.vectors.count:,} vectors, and {table.name} has {len(ids):,} rows."
                )
            _validate(shard.vectors, record, ids, table.name)
            id_hashes.append(np.unique(np.fromiter(map(hash, ids), np.int64)))
            self.name = table.name if len(self._shards) == 1 else "These tables"
            self.kinds, self.forms = joined_kinds(self.kinds, table.kinds), table.forms | self.forms
            self.codes |= table.codes
        hashes = np.concatenate(id_hashes)
        hashes.sort()
        if repeated := set(hashes[1:][hashes[1:] == hashes[:-1]].tolist()):
            self._refuse_shared_ids(repeated)

    def _refuse_shared_ids(self, hashes: set[int]) -> None:
        holders: dict[str | None, str] = {}
        for _, table in self:
            for id in dict.fromkeys(id for id in _ids(table) if hash(id) in hashes):
                if id in holders:
                    raise InputError(
                        f"The id {id!r} is in both {holders[id]} and {table.name}. "
                        "Each vector needs an id of its own; nothing was written."
                    )
                holders[id] = table.name

    def _read(self, shard: Shard) -> Catalogue | ExportedTable:
        store, metadata = self._store, shard.metadata
        if not shard.vector_columns and is_exported(metadata):
            return ExportedTable(store, metadata, left_out=filled_names(store))
        return open_catalogue(store, metadata, needs_paths=False, vector_columns=shard.vector_columns)


def _validate(vectors: Vectors, record: Record, ids: Sequence[str | None], table: str) -> None:
    if vectors.dim != record.dim:
        raise InputError(
            f"The vectors for {table} have {vectors.dim} dimensions, and {record.dim} are needed here.",
            *clip_remedies(record.model, vectors.dim),
        )
    geometry = manifold_of(record.model.curvature if record.model else None)
    start = 0
    for batch in vectors.batches():
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = np.linalg.norm(np.asarray(batch, np.float32), axis=1)
        faults = {
            "holds NaN or infinity": ~np.isfinite(lengths),
            "is all zeros": lengths < 1e-12,
            "lies outside the model's ball": ~geometry.contains(lengths),
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                index = start + int(is_faulty.argmax())
                raise InputError(f"Vector {index} (id {ids[index]!r}) {fault}. Nothing was written.")
        start += len(batch)


def _ids(table: Catalogue | ExportedTable) -> Sequence[str | None]:
    return table.ids if isinstance(table, ExportedTable) else [listing.id for listing in table.for_vectors()]


def _listings(table: Catalogue | ExportedTable, shard: Shard) -> Iterable[Listing | ExportedAsset]:
    return table.assets() if isinstance(table, ExportedTable) else table.for_vectors(shard.folders)


def _absent_picture(listing: Listing | ExportedAsset) -> str | None:
    paths = listing.paths[:1] if isinstance(listing, Listing) else ()
    return next((path for path in paths if not is_url(path) and not os.path.exists(path)), None)


def _vector_count(listing: Listing | ExportedAsset) -> int:
    return len(listing.parts) if isinstance(listing, ExportedAsset) else 1


def _write(
    repository: OwnRepository, listings: Sequence[Listing | ExportedAsset], vectors: list[Array], tally: Tally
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
