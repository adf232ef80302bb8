"""The Store port on Qdrant Edge, Qdrant's engine inside this process.

DB/collections/NAME/shard/       the points
DB/collections/NAME/documents/   the record and the notions, each replaced atomically
DB/locks/                        the lease: Edge admits one process at a time, even to read
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import qdrant_edge as edge
from qdrant_edge import EdgeShard, UpdateOperation

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import HvdbError, InputError, NotFoundError, StoreError, first_line
from hvdb.files import OWN_DATA_MARKER, StrPath, absolute, make_own_folder, staged_folder, write_atomically
from hvdb.filters import FieldPath, Filter, HasVector, Not
from hvdb.ports import (
    SEARCH_BREADTH,
    Connection,
    FieldKind,
    Layout,
    Payload,
    PointId,
    Points,
    Store,
    VectorSpec,
)
from hvdb_qdrant import common, edge_config
from hvdb_qdrant.edge_repair import undo_half_changed_vectors
from hvdb_qdrant.lease import Lease
from hvdb_qdrant.sparse_files import copy_sparse, size_on_disk

HNSW_FROM_POINTS = 50_000  # below this an exact search takes a few milliseconds
_SCANNED_MATCHES = 20_000
# Edge writes through mapped files, so a full disk kills the process with SIGBUS.
_FREE_TO_WRITE = 200 << 20
_FREE_TO_OPEN = 4 << 20
_WRITES_PER_FLUSH = 40  # Edge keeps in memory what it has not flushed
# Edge takes Python's True for the integer 1, but NumPy's for a boolean.
_DIALECT = common.Dialect(edge, edge.RangeFloat, edge.RangeDateTime, edge.HasVectorCondition, np.bool_)


class EdgeStore:
    def __init__(self, db: StrPath, collection: str, connection: Connection) -> None:
        self.location = absolute(db)
        if os.path.exists(self.location) and not os.path.isdir(self.location):
            raise InputError(f"{self.location} is a file. A database is a folder or an http(s):// URL.")
        self._folder = Path(self.location, "collections", common.check_collection_name(collection))
        self._shard_folder, self._documents = self._folder / "shard", self._folder / "documents"
        self._lease = Lease(Path(self.location, "locks"), collection, self._load)
        self._specs: dict[str, VectorSpec] | None = None
        self._writes = 0

    def close(self) -> None:
        self._lease.release()

    def exclusive(self) -> AbstractContextManager[object]:
        return self._lease.held()

    def collections(self) -> list[str]:
        return sorted(each.parent.name for each in self._folder.parent.glob(f"[!.]*/{OWN_DATA_MARKER}"))

    def create(
        self, vectors: Mapping[str, VectorSpec], layout: Layout, documents: Mapping[str, bytes]
    ) -> None:
        if (layout.shards or 1) > 1 or (layout.replicas or 1) > 1:
            raise InputError("Shards and replicas need a Qdrant server. Give --db URL, or leave them out.")
        for name, spec in vectors.items():
            common.check_new_vector(name, spec)
        with self._lease.held():
            for name, data in documents.items():
                if not self.write_document(name, data, replace=False) and self.read_document(name) != data:
                    return
            if not self._shard_folder.exists():
                self._require_space(_FREE_TO_WRITE)
                make_own_folder(self._folder)
                with staged_folder(self._shard_folder) as staging:
                    EdgeShard.create(str(staging), edge_config.shard_config(vectors, layout)).close()

    def drop(self, *, keep_points: bool = False) -> None:
        with self._lease.held():
            self._lease.close_resource()
            doomed = self._documents if keep_points else self._folder
            trash = self._folder.with_name(f".{self._folder.name}.deleted")
            shutil.rmtree(trash, ignore_errors=True)
            if (self._folder / OWN_DATA_MARKER).exists() and doomed.exists():
                shutil.rmtree(doomed.rename(trash))  # renamed first, so that a kill leaves no half

    def clone_to(self, target: Store) -> bool:
        """Copying the files is quicker than writing points, and keeps the graph that took long to build."""
        if not isinstance(target, EdgeStore):
            return False
        with target._lease.held(), self._lease.busy_with("copying it"):
            if target._folder.exists():
                return False
            self._lease.close_resource()
            target._require_space(size_on_disk(self._folder) + _FREE_TO_WRITE)
            with progress.task("Copying the files"), staged_folder(target._folder) as staging:
                shutil.copytree(self._folder, staging, copy_function=copy_sparse, dirs_exist_ok=True)
        return True

    def documents(self) -> dict[str, str]:
        stamps = {}
        with suppress(FileNotFoundError), os.scandir(self._documents) as entries:
            for entry in entries:
                if not entry.name.startswith("."):
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        stamps[entry.name] = f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"
        return stamps

    def read_document(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._documents / name).read_bytes()
        return None

    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        with self._lease.held():
            if not replace and (self._documents / name).exists():
                return False
            self._require_space(_FREE_TO_WRITE)
            (make_own_folder(self._folder) / self._documents.name).mkdir(exist_ok=True)
            write_atomically(self._documents / name, data)
            return True

    def delete_document(self, name: str) -> None:
        with self._lease.held():
            (self._documents / name).unlink(missing_ok=True)

    def vectors(self) -> dict[str, VectorSpec]:
        if not self._shard_folder.exists():
            return {}
        with self._shard():  # opening it replays changes that a crash kept from the configuration file
            self._specs = self._specs or edge_config.read_vectors(self._shard_folder)
            return dict(self._specs)

    def why_no_new_vectors(self) -> str | None:
        return None

    def add_vector(self, name: str, spec: VectorSpec) -> None:
        common.check_new_vector(name, spec)
        distance, datatype = edge_config.storage(spec)
        self._change_vectors(UpdateOperation.create_dense_vector(name, spec.dim, distance, datatype=datatype))

    def drop_vector(self, name: str) -> None:
        self._change_vectors(UpdateOperation.delete_vector_name(name))

    def index_field(self, path: FieldPath, kind: FieldKind) -> None:
        with self._shard() as shard:
            key, (schema_type, schema) = common.json_path(path), edge_config.field_index(kind)
            existing = shard.info().payload_schema.get(key)
            if not existing or existing.data_type != schema_type:
                self._update(UpdateOperation.create_field_index(key, schema))

    def optimize(self, *, even_if_small: bool = False) -> None:
        with self._shard() as shard:
            if even_if_small or self.count() >= HNSW_FROM_POINTS:
                shutil.rmtree(self._shard_folder / "temp_segments", ignore_errors=True)  # from a killed build
                needed = 2 * size_on_disk(self._shard_folder) + _FREE_TO_WRITE
                if shutil.disk_usage(self._folder).free < needed:
                    progress.log.warning(
                        "Search stays exact and slow: its index needs %d MB free.", needed >> 20
                    )
                else:
                    activity = "building the search index, which can take minutes"
                    with self._lease.busy_with(activity), progress.task(activity.capitalize()):
                        shard.optimize()
            shard.flush()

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
            self._update(UpdateOperation.update_vectors(batch, _DIALECT.filter([Not(HasVector(name))])))

    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None:
        self._update(
            *(UpdateOperation.overwrite_payload([id], new) for id, new in zip(ids, payloads, strict=True))
        )

    def delete(self, ids: Sequence[PointId]) -> None:
        self._update(UpdateOperation.delete_points(list(ids)))

    def count(self, where: Filter = ()) -> int:
        with self._shard() as shard:  # info().points_count can be wrong after a crash
            return shard.count(edge.CountRequest(filter=_DIALECT.filter(where)))

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        key = common.json_path(path)
        with self._shard() as shard:
            index = shard.info().payload_schema.get(key)
            if not index or index.data_type != edge.PayloadSchemaType.Keyword:
                return None
            return common.facet_texts(shard.facet(edge.FacetRequest(key, limit)).hits)

    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        with self._shard() as shard:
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
            with self._shard() as shard:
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
        native = _DIALECT.filter(where)
        with self._shard() as shard:
            # A graph falls apart under a narrow filter, and what such a filter leaves is quick to scan.
            is_narrow = bool(where) and shard.count(edge.CountRequest(False, native)) < _SCANNED_MATCHES
            params = edge_config.search_params(max(limit, breadth), exact=is_narrow)
            request = partial(
                edge.QueryRequest,
                limit,
                with_vector=wanted or False,
                with_payload=False,
                filter=native,
                params=params,
            )
            requests = [request(query=edge.Query.Nearest(each, vector)) for each in queries.tolist()]
            return [
                common.to_points(hits, wanted, False)
                for hits in shard.query_batch(edge.QueryBatchRequest(requests))
            ]

    def _load(self) -> EdgeShard:
        if not self._shard_folder.exists():
            raise NotFoundError(f"The collection {self._folder.name!r} holds nothing yet. Run `hvdb ingest`.")
        self._require_space(_FREE_TO_OPEN)
        self._specs = None
        try:
            return EdgeShard.load(str(self._shard_folder))
        except Exception:
            if not undo_half_changed_vectors(self._shard_folder):
                raise
        return EdgeShard.load(str(self._shard_folder))

    @contextmanager
    def _shard(self) -> Iterator[EdgeShard]:
        try:
            with self._lease.use() as shard:
                yield shard
        except HvdbError:
            raise
        except Exception as error:  # Edge raises bare exceptions
            raise StoreError(f"The database in {self.location} failed: {first_line(error)}") from error

    def _update(self, *operations: UpdateOperation) -> None:
        if operations:
            with self._shard() as shard:
                self._require_space(_FREE_TO_WRITE)
                for operation in operations:
                    shard.update(operation)
                self._writes += 1
                if self._writes % _WRITES_PER_FLUSH == 0:
                    shard.flush()

    def _change_vectors(self, operation: UpdateOperation) -> None:
        with self._shard() as shard:
            self._specs = None
            self._update(operation)
            shard.flush()

    def _require_space(self, needed: int) -> None:
        if (free := shutil.disk_usage(self.location).free) < needed:
            raise StoreError(
                f"The disk of {self.location} is nearly full: "
                f"{free >> 20} MB are free, and {needed >> 20} are "
                "needed. What is stored is safe. Free some space and run the command again."
            )
