"""The Store port on Qdrant Edge, Qdrant's engine inside this process."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import qdrant_edge as edge
from qdrant_edge import EdgeShard, UpdateOperation

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import DamageError, HvdbError, InputError, NotFoundError, StoreError, first_line
from hvdb.files import StrPath, absolute, make_own_folder, staged_folder
from hvdb.filters import FieldPath, Filter, HasVector, Not
from hvdb.ports import (
    SEARCH_BREADTH,
    Connection,
    FieldKind,
    Layout,
    Payload,
    PointId,
    Points,
    Salvaged,
    Store,
    VectorSpec,
)
from hvdb_qdrant import common
from hvdb_qdrant.edge import config, disk, forks
from hvdb_qdrant.edge.checks import every_file, find_faults
from hvdb_qdrant.edge.damage import Fault, damage_error, recorded_faults
from hvdb_qdrant.edge.database_folder import DatabaseFolder
from hvdb_qdrant.edge.disk import FREE_TO_GROW, FREE_TO_WORK
from hvdb_qdrant.edge.documents import Documents
from hvdb_qdrant.edge.lease import Lease
from hvdb_qdrant.edge.loading import is_from_edge
from hvdb_qdrant.edge.manifest import Manifest
from hvdb_qdrant.edge.marker import Trust
from hvdb_qdrant.edge.nearest import Nearest
from hvdb_qdrant.edge.open_shard import OpenShard
from hvdb_qdrant.edge.repair import Repair
from hvdb_qdrant.edge.scratch import scratch_folder
from hvdb_qdrant.edge.sparse_files import copy_folder, size_on_disk

HNSW_FROM_POINTS = 50_000  # below this an exact search takes a few milliseconds
_BYTES_TO_DELETE_A_POINT = 256  # in the write-ahead log and the journals
_WRITES_PER_FLUSH = 40  # Edge keeps in memory what it has not flushed
# Edge takes Python's True for the integer 1, but NumPy's for a boolean.
_DIALECT = common.Dialect(edge, edge.RangeFloat, edge.RangeDateTime, edge.HasVectorCondition, np.bool_)


class EdgeStore(Store):
    """A collection in a folder. `hvdb.ports` documents the methods.

    Any of them may raise DamageError, and one that writes raises StoreError on a read-only or full disk.
    """

    def __init__(self, db: StrPath, collection: str, connection: Connection) -> None:
        self.location = absolute(db)
        if os.path.exists(self.location) and not os.path.isdir(self.location):
            raise InputError(f"{self.location} is a file. A database is a folder or an http(s):// URL.")
        self._database = DatabaseFolder(Path(self.location))
        self._database.require_not_foreign()
        self._folder = self._database.collections / common.check_collection_name(collection)
        self._shard_folder = self._folder / "shard"
        self._manifest = Manifest(self._folder)
        self._lease = Lease(self._database.locks, collection, self._load, self._shard_folder / "wal")
        self._documents = Documents(self._manifest, self.exclusive)
        self._last_write = self._database.locks / f"{collection}.written"
        self._writes = 0

    def close(self) -> None:
        with self._explaining_failures():
            self._lease.release()

    def exclusive(self) -> AbstractContextManager[object]:
        return self._lease.held()

    def collections(self) -> list[str]:
        return self._database.names()

    def create(
        self, vectors: Mapping[str, VectorSpec], layout: Layout, documents: Mapping[str, bytes]
    ) -> None:
        if (layout.shards or 1) > 1 or (layout.replicas or 1) > 1:
            raise InputError("Shards and replicas need a Qdrant server. Give --db URL, or leave them out.")
        for name, spec in vectors.items():
            common.check_new_vector(name, spec)
        with self._lease.held():
            if not self._has_shard():
                self._require_space(FREE_TO_GROW)
                self._database.tidy()
            for name, data in documents.items():
                if not self.write_document(name, data, replace=False) and self.read_document(name) != data:
                    return
            if not self._has_shard():
                make_own_folder(self._folder)
                forks.note_threads()
                with staged_folder(self._shard_folder) as staging:
                    EdgeShard.create(str(staging), config.shard_config(vectors, layout)).close()

    def drop(self, *, keep_points: bool = False) -> None:
        with self._lease.held():
            self._require_space(0)
            self._lease.close_resource()
            if keep_points:
                for name in self.documents():
                    self.delete_document(name)
            else:
                self._database.delete(self._folder.name)

    def clone_to(self, target: Store) -> bool:
        """Copying the files is quicker than writing points, and keeps the graph that took long to build."""
        if not isinstance(target, EdgeStore):
            return False
        with self._explaining_failures(), self._lease.busy_with("copying it"):
            if faults := self._file_faults():  # damage must not reach a backup
                raise damage_error(self._folder, faults)
        with self._explaining_failures(), target._lease.held(), self._lease.busy_with("copying it"):
            if target._folder.exists():
                return False
            self.vectors()  # a shard that Edge refuses must not reach a backup either
            self._lease.close_resource()
            target._require_space(size_on_disk(self._folder) + FREE_TO_GROW)
            target._database.tidy()
            with progress.task("Copying the files"), scratch_folder(target._database.collections) as scratch:
                copy_folder(self._folder, scratch)
                scratch.rename(target._folder)
        return True

    def find_damage(self) -> list[str]:
        with self._explaining_failures(), self._lease.busy_with("checking it"):
            faults = self._file_faults()
            if not faults:
                self.vectors()  # if Edge refuses sound files, that is an error, and nothing to repair
            return [str(fault) for fault in faults]

    def salvage(self) -> Salvaged:
        with self._explaining_failures(), self._lease.busy_with("repairing it"):
            self._require_space(FREE_TO_WORK)
            kept = self._database.place_for_damage(self._folder.name)
            repair = Repair(self._manifest, kept)
            self._lease.close_resource()
            if self._has_shard():
                forks.note_threads()
                repair.run()
                self._database.tidy()
            if repair.is_rebuilt:
                self.optimize()
            return Salvaged(str(kept) if kept.exists() else None, repair.has_losses)

    def documents(self) -> dict[str, str]:
        return self._documents.stamps()

    def read_document(self, name: str) -> bytes | None:
        return self._documents.read(name)

    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        return self._documents.write(name, data, replace=replace)

    def delete_document(self, name: str) -> None:
        self._documents.delete(name)

    def vectors(self) -> dict[str, VectorSpec]:
        if not self._has_shard():
            return {}
        with self._opened() as opened:  # opening it replays changes that a crash kept from the configuration
            return dict(opened.vectors)

    def add_vector(self, name: str, spec: VectorSpec) -> None:
        common.check_new_vector(name, spec)
        distance, datatype = config.storage(spec)
        with self._lease.held():
            if name not in self.vectors():
                operation = UpdateOperation.create_dense_vector(name, spec.dim, distance, datatype=datatype)
                self._change_vector(name, operation, FREE_TO_GROW)

    def drop_vector(self, name: str) -> None:
        with self._lease.held():
            if name in self.vectors():
                self._change_vector(name, UpdateOperation.delete_vector_name(name), FREE_TO_WORK)

    def index_field(self, path: FieldPath, kind: FieldKind) -> None:
        self._index(common.json_path(path), *config.field_index(kind))

    def index_words(self, path: FieldPath) -> None:
        self._index(common.json_path(path), *config.words_index())

    def _index(self, key: str, schema_type: Any, schema: Any) -> None:
        with self._shard() as shard:
            if not _has_index(shard, key, schema_type):
                with self._writable(Trust.SEGMENTS, FREE_TO_GROW) as opened:
                    opened.edge.update(UpdateOperation.create_field_index(key, schema))
                    opened.note_change()

    def optimize(self, *, even_if_small: bool = False) -> None:
        with self._opened() as opened:
            if even_if_small or self.count() >= HNSW_FROM_POINTS:
                self._build_indexes(opened)
            opened.edge.flush()

    def upsert(self, points: Points) -> None:
        with self._lease.held():
            common.check_vectors(len(points), points.vectors, self.vectors())
            named = [
                dict(zip(points.vectors, row, strict=True))
                for row in zip(*(v.tolist() for v in points.vectors.values()), strict=True)
            ]
            batch = [edge.Point(*point) for point in zip(points.ids, named, points.payloads, strict=True)]
            self._update(UpdateOperation.upsert_points(batch))

    def fill_vectors(self, name: str, ids: Sequence[PointId], vectors: Array) -> None:
        with self._lease.held():
            common.check_vectors(len(ids), {name: vectors}, self.vectors())
            existing = set(self.retrieve(ids, payload=False).ids)
            rows = zip(ids, vectors.tolist(), strict=True)
            batch = [edge.PointVectors(id, {name: row}) for id, row in rows if id in existing]
            lacking = _DIALECT.filter([Not(HasVector(name))])
            self._update(UpdateOperation.update_vectors(batch, lacking), moves_points=True)

    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None:
        pairs = zip(ids, payloads, strict=True)
        self._update(*(UpdateOperation.overwrite_payload([id], new) for id, new in pairs), moves_points=True)

    def delete(self, ids: Sequence[PointId]) -> None:
        room = FREE_TO_WORK + len(ids) * _BYTES_TO_DELETE_A_POINT
        self._update(UpdateOperation.delete_points(list(ids)), room=room)

    def count(self, where: Filter = ()) -> int:
        with self._shard(where=where) as shard:  # info().points_count can be wrong after a crash
            return shard.count(edge.CountRequest(filter=_DIALECT.filter(where)))

    def revision(self) -> str | None:
        with suppress(OSError):
            return str(self._last_write.stat().st_mtime_ns)
        return None

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        key = common.json_path(path)
        with self._opened() as opened:
            if not _has_index(opened.edge, key, edge.PayloadSchemaType.Keyword):
                return None
            if (key, limit) not in opened.listed_values:  # Edge counts every point, which outlasts a search
                hits = opened.edge.facet(edge.FacetRequest(key, limit)).hits
                opened.listed_values[key, limit] = list(common.facet_counts(hits))
            return list(opened.listed_values[key, limit])

    def count_values(self, path: FieldPath, where: Filter, limit: int) -> dict[str, int] | None:
        key = common.json_path(path)
        with self._shard(where=where) as shard:
            if not _has_index(shard, key, edge.PayloadSchemaType.Keyword):
                return None
            request = edge.FacetRequest(key, limit, exact=True, filter=_DIALECT.filter(where))
            return common.facet_counts(shard.facet(request).hits)

    def latest(self, path: FieldPath, where: Filter, limit: int) -> Points | None:
        key = common.json_path(path)
        with self._shard(where=where) as shard:
            if not _has_index(shard, key, edge.PayloadSchemaType.Datetime):
                return None
            order = edge.OrderBy(key, edge.Direction.Desc)
            records, _ = shard.scroll(
                edge.ScrollRequest(None, limit, _DIALECT.filter(where), True, False, order)
            )
            return common.to_points(records, (), True)

    def best_by_words(self, path: FieldPath, words: str, where: Filter, limit: int) -> list[PointId] | None:
        key = common.json_path(path)
        with self._shard(where=where) as shard:
            if not _has_index(shard, key, edge.PayloadSchemaType.Text):
                return None
            request = edge.QueryRequest(
                limit, query=edge.TextQuery(key, words), filter=_DIALECT.filter(where)
            )
            return common.to_points(shard.query(request), (), False).ids

    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        with self._shard(vectors) as shard:
            return common.to_points(
                shard.retrieve(list(ids), payload, list(vectors) or False), vectors, payload
            )

    def scroll(
        self,
        where: Filter = (),
        *,
        vectors: Sequence[str] = (),
        payload: bool = True,
        batch: int = 512,
        start: PointId | None = None,
    ) -> Iterator[Points]:
        offset: Any = start
        native = _DIALECT.filter(where)
        while True:
            with self._shard(vectors, where) as shard:
                records, offset = shard.scroll(
                    edge.ScrollRequest(offset, batch, native, payload, list(vectors) or False)
                )
            if records:
                yield common.to_points(records, vectors, payload)
            if offset is None:
                return

    def search(
        self,
        vector: str,
        queries: Array,
        limit: int,
        where: Filter = (),
        *,
        with_vector: bool = True,
        breadth: int = SEARCH_BREADTH,
    ) -> list[Points]:
        wanted = [vector] if with_vector else []
        with self._opened() as opened, self._shard([vector], where):
            nearest = Nearest(opened, vector, limit, _DIALECT.filter(where), breadth, with_vector)
            return [common.to_points(hits, wanted, False) for hits in nearest.to(queries.tolist())]

    def _has_shard(self) -> bool:
        """Whether there is a shard, or should be one."""
        return self._shard_folder.exists() or self._manifest.exists() or bool(recorded_faults(self._folder))

    def _load(self) -> OpenShard:
        if not self._has_shard():
            raise NotFoundError(f"The collection {self._folder.name!r} holds nothing yet. Run `hvdb ingest`.")
        self._database.tidy()
        forks.note_threads()
        return OpenShard(self._manifest)

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except HvdbError:
            raise
        except BaseException as error:
            if not (isinstance(error, Exception) or is_from_edge(error)):
                raise
            raise StoreError(f"The database in {self.location} failed: {first_line(error)}") from error

    @contextmanager
    def _opened(self) -> Iterator[OpenShard]:
        with self._explaining_failures(), self._lease.use() as opened:
            try:
                yield opened
            except DamageError:
                self._lease.close_resource()  # so that reads stop too
                raise

    @contextmanager
    def _shard(self, vectors: Iterable[str] = (), where: Filter = ()) -> Iterator[EdgeShard]:
        """Edge's handle, for a request that reads these vectors and has this filter."""
        with self._opened() as opened:
            common.require_vectors([*vectors, *common.vectors_named_in(where)], opened.vectors)
            yield opened.edge

    @contextmanager
    def _writable(self, trust: Trust, room: int, *, moves_points: bool = False) -> Iterator[OpenShard]:
        """The shard, for writes that keep to `trust` and need so many free bytes."""
        with self._lease.held():
            self._require_space(room)
            with self._opened() as opened:
                if opened.is_copy:  # its disk was full when it was opened
                    self._lease.close_resource()
            with self._opened() as opened:
                with self._lease.lengthening_the_turn():
                    opened.prepare_to_write(trust, moves_points=moves_points)
                yield opened

    def _update(
        self, *operations: UpdateOperation, room: int = FREE_TO_GROW, moves_points: bool = False
    ) -> None:
        if not operations:
            return
        with self._writable(Trust.LASTING_FILES, room, moves_points=moves_points) as opened:
            for operation in operations:
                opened.edge.update(operation)
            with suppress(OSError):  # the points are written, and that is what counts
                self._last_write.touch()
            self._writes += 1
            if self._writes % _WRITES_PER_FLUSH == 0:
                opened.edge.flush()

    def _change_vector(self, name: str, operation: UpdateOperation, room: int) -> None:
        with self._writable(Trust.SEGMENTS, room) as opened:
            try:
                opened.change_vector(name, operation)
            except BaseException:
                self._lease.close_resource()
                raise

    def _build_indexes(self, opened: OpenShard) -> None:
        if forks.has_lost_threads():
            progress.log.warning(
                "New points are searched exactly, which is slower: a forked process cannot build "
                "their index. The next ingest in an ordinary process builds it."
            )
            return
        opened.require_original()
        needed = 2 * size_on_disk(self._shard_folder) + FREE_TO_GROW
        if disk.free_space(self._folder) < needed:
            progress.log.warning("Search stays exact and slow: its index needs %d MB free.", needed >> 20)
            return
        activity = "building the search index, which can take minutes"
        with self._lease.busy_with(activity), progress.task(activity.capitalize()):
            opened.build_indexes()

    def _file_faults(self) -> list[Fault]:
        self._lease.close_resource()
        return find_faults(self._manifest, every_file) if self._has_shard() else []

    def _require_space(self, needed: int) -> None:
        disk.require_room(self._folder, needed)


def _has_index(shard: EdgeShard, key: str, schema_type: Any) -> bool:
    index = shard.info().payload_schema.get(key)
    return index is not None and index.data_type == schema_type
