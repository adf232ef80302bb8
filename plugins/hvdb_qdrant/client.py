"""The Store port on a Qdrant server or cluster, through qdrant-client."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qdrant_client import models

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.filters import FieldPath, Filter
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
from hvdb.progress import log
from hvdb_qdrant import common, server_reads, server_searches, server_writes
from hvdb_qdrant.aliases import Target
from hvdb_qdrant.connection import Server, ServerError
from hvdb_qdrant.server_collection import ServerCollection

_NEW_VECTORS_SINCE = (1, 18)
_SAFE_DROPS_SINCE = (1, 19)  # before, a restart lost the points whose logged writes named a dropped vector
_BALL_GRAPH = models.HnswConfigDiff(m=common.BALL_GRAPH_LINKS)
_QUANTIZATION: dict[str | None, Any] = {
    "scalar": models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    ),
    "binary": models.BinaryQuantization(binary=models.BinaryQuantizationConfig(always_ram=True)),
}


class ClientStore(Store):
    is_server = True

    def __init__(self, db: object, collection: str, connection: Connection) -> None:
        name = common.check_collection_name(collection)
        self._server = Server(db, connection)
        self._client, self.location = self._server.client, self._server.location
        self._target = Target(self._server, name)
        self._batch_size = connection.batch_size

    @property
    def _points(self) -> ServerCollection:
        return self._target.points

    def close(self) -> None:
        self._server.close()

    def collections(self) -> list[str]:
        names = [each.name for each in self._server(self._client.get_collections).collections]
        return sorted(
            name.removesuffix(common.SIDE_SUFFIX) for name in names if name.endswith(common.SIDE_SUFFIX)
        )

    def create(
        self, vectors: Mapping[str, VectorSpec], layout: Layout, documents: Mapping[str, bytes]
    ) -> None:
        for name, spec in vectors.items():
            common.check_new_vector(name, spec)
        side = self._target.side()
        side.create(layout.replicas)
        for name, data in documents.items():
            if not side.write(name, data, replace=False) and side.read(name) != data:
                return
        self._points.create_if_missing(
            vectors_config={
                name: models.VectorParams(
                    **_storage(spec),
                    on_disk=layout.on_disk or None,
                    hnsw_config=_BALL_GRAPH if spec.distance == "euclid" else None,
                )
                for name, spec in vectors.items()
            },
            shard_number=layout.shards,
            replication_factor=layout.replicas,
            quantization_config=_QUANTIZATION.get(layout.quantization),
        )

    def drop(self, *, keep_points: bool = False) -> None:
        side = self._target.side()
        if not keep_points:
            if self._target.is_alias:
                raise InputError(
                    f"{self._target.name!r} is an alias. To delete the collection, say {self._points.name!r}."
                )
            self._points.drop()
        side.drop()  # last: while the record is there, the command can be run again

    def documents(self) -> dict[str, str]:
        return self._target.side().stamps()

    def read_document(self, name: str) -> bytes | None:
        return self._target.side().read(name)

    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        side = self._target.side()
        if not side.exists():
            side.create(self._points.settings.replicas)
        return side.write(name, data, replace=replace)

    def delete_document(self, name: str) -> None:
        self._target.side().delete(name)

    def why_no_documents(self) -> str | None:
        side = self._target.side()
        if side.exists() or not side.is_forbidden:
            return None
        return f"the API key gives no access to {side.name!r}, where hvdb keeps its record and notions"

    def vectors(self) -> dict[str, VectorSpec]:
        settings = self._points.look()
        return dict(settings.vectors) if settings else {}

    def why_no_new_vectors(self) -> str | None:
        if self._server.version >= _NEW_VECTORS_SINCE:
            return None
        return "this server runs Qdrant {}.{}, and adding a named vector needs {}.{}".format(
            *self._server.version, *_NEW_VECTORS_SINCE
        )

    def add_vector(self, name: str, spec: VectorSpec) -> None:
        common.check_new_vector(name, spec)
        if name not in self.vectors():
            config = models.DenseVectorNameConfig(dense=models.DenseVectorConfig(**_storage(spec)))
            self._points.call(self._client.create_vector_name, name, config, wait=True)
            self._points.look()
        if spec.distance == "euclid":  # the call that adds a vector takes no settings for its graph
            settings = {name: models.VectorParamsDiff(hnsw_config=_BALL_GRAPH)}
            try:
                self._points.call(self._client.update_collection, vectors_config=settings)
            except ServerError as error:
                if error.status != 403:
                    raise
                log.warning("The API key may not set m = 48 for %s, so its searches may miss more.", name)

    def drop_vector(self, name: str) -> None:
        if name not in self.vectors():
            return
        if self.keeps_vector_names():
            server_writes.clear_vector(self._points, name)
        else:
            self._points.call(self._client.delete_vector_name, name, wait=True)

    def keeps_vector_names(self) -> bool:
        return self._server.version < _SAFE_DROPS_SINCE

    def index_field(self, path: FieldPath, kind: FieldKind) -> None:
        if self._server.is_local:  # it has no indexes, and warns of each
            return
        key, schema_type = common.json_path(path), common.SCHEMA_TYPES[kind]
        if self.index_of(path) == schema_type:
            return
        schema = getattr(models, f"{schema_type.capitalize()}IndexParams")(
            type=schema_type, on_disk=True, enable_hnsw=False
        )
        try:
            self._points.call(self._client.create_payload_index, key, schema, wait=True)
        except ServerError as error:
            if error.status != 400:
                raise
            log.warning("%s has no index, so filters on it are slow or refused. %s", key, error)

    def index_of(self, path: FieldPath) -> str | None:
        settings = self._points.look()
        index = settings.indexes.get(common.json_path(path)) if settings else None
        return index.data_type.value if index else None

    def optimize(self, *, even_if_small: bool = False) -> None:
        """A server builds its indexes in the background."""

    def upsert(self, points: Points) -> None:
        common.check_vectors(len(points), points.vectors, self.vectors())
        server_writes.upsert(self._points, points, self._batch_size)

    def fill_vectors(self, name: str, ids: Sequence[PointId], vectors: Array) -> None:
        common.check_vectors(len(ids), {name: vectors}, self.vectors())
        server_writes.fill_vectors(self._points, name, ids, vectors, self._batch_size)

    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None:
        server_writes.set_payloads(self._points, ids, payloads, self._batch_size)

    def delete(self, ids: Sequence[PointId]) -> None:
        server_writes.delete(self._points, ids, self._batch_size)

    def count(self, where: Filter = ()) -> int:
        return server_reads.count(self._points, where)

    def estimate_count(self, where: Filter) -> int:
        return server_reads.estimate_count(self._points, where)

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        counts = server_reads.facet(self._points, path, (), limit, exact=False)
        return None if counts is None else list(counts)

    def count_values(self, path: FieldPath, where: Filter, limit: int) -> dict[str, int] | None:
        return server_reads.facet(self._points, path, where, limit, exact=True)

    def latest(self, path: FieldPath, where: Filter, limit: int) -> Points | None:
        return server_reads.latest(self._points, path, where, limit)

    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        records = server_reads.retrieve(self._points, ids, vectors, payload=payload)
        return common.to_points(records, vectors, payload)

    def scroll(
        self,
        where: Filter = (),
        *,
        vectors: Sequence[str] = (),
        payload: bool = True,
        batch: int = 512,
        start: PointId | None = None,
    ) -> Iterator[Points]:
        pages = server_reads.scroll(self._points, where, vectors, payload=payload, batch=batch, start=start)
        return (common.to_points(records, vectors, payload) for records in pages)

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
        return server_searches.nearest(
            self._points, vector, queries, limit, where, with_vector=with_vector, breadth=breadth
        )

    def best_of_groups(
        self, vector: str, query: Array, path: FieldPath, limit: int, where: Filter
    ) -> Points | None:
        return server_searches.best_of_groups(self._points, vector, query, path, limit, where)

    def best_by_sum(
        self, ids: Sequence[PointId], terms: Sequence[tuple[str, Array, float]], limit: int
    ) -> list[PointId] | None:
        return server_searches.best_by_sum(self._points, ids, terms, limit)

    def best_in_ball(
        self, ids: Sequence[PointId], vector: str, query: Array, curvature: float, limit: int
    ) -> list[PointId] | None:
        return server_searches.best_in_ball(self._points, ids, vector, query, curvature, limit)


def _storage(spec: VectorSpec) -> dict[str, Any]:
    datatype = models.Datatype.FLOAT16 if spec.distance == "cosine" else None
    return {"size": spec.dim, "distance": models.Distance(spec.distance.capitalize()), "datatype": datatype}
