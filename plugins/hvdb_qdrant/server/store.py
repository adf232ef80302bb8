"""The Store port on a Qdrant server. `hvdb.ports` documents the methods."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from more_itertools import chunked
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
from hvdb_qdrant import common
from hvdb_qdrant.server import searches, writes
from hvdb_qdrant.server.collection import ServerCollection
from hvdb_qdrant.server.connection import Server, ServerError
from hvdb_qdrant.server.documents import SideCollection

_NEW_VECTORS_SINCE = (1, 18)
_SAFE_DROPS_SINCE = (1, 19)  # before, a restart lost the points whose logged writes named a dropped vector
_MEMORY_TIERS_SINCE = (1, 19)
_BALL_GRAPH = models.HnswConfigDiff(m=common.BALL_GRAPH_LINKS)
_COUNTED_BY_IDS = 100_000


class ServerStore(Store):
    """A collection on a server. Its name may be an alias, which can be switched at any time."""

    is_server = True

    def __init__(self, db: object, collection: str, connection: Connection) -> None:
        self._name = common.check_collection_name(collection)
        self._server = Server(db, connection)
        self._client, self.location = self._server.client, self._server.location
        self.has_default_key = self._server.has_default_key
        self._points = ServerCollection(self._server, collection)
        self._documents = SideCollection(self._server, collection)
        self._batch_size = connection.batch_size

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
        side = self._side()
        side.create(layout.replicas)
        for name, data in documents.items():
            if not side.write(name, data, replace=False) and side.read(name) != data:
                return
        self._points.create_if_missing(
            vectors_config={
                name: models.VectorParams(
                    **_storage(spec),
                    **(self._on_disk() if layout.on_disk else {}),
                    hnsw_config=_BALL_GRAPH if spec.distance == "euclid" else None,
                )
                for name, spec in vectors.items()
            },
            shard_number=layout.shards,
            replication_factor=layout.replicas,
            quantization_config=self._quantization(layout),
        )

    def drop(self, *, keep_points: bool = False) -> None:
        side = self._side()
        if not keep_points:
            if self._is_alias:
                raise InputError(
                    f"{self._name!r} is an alias. To delete the collection, say {self._points.name!r}."
                )
            self._points.drop()
        side.drop()  # last: while the record is there, the command can be run again

    def documents(self) -> dict[str, str]:
        return self._side().stamps()

    def read_document(self, name: str) -> bytes | None:
        return self._side().read(name)

    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        side = self._side()
        if not side.exists():
            side.create(self._points.settings.replicas)
        return side.write(name, data, replace=replace)

    def delete_document(self, name: str) -> None:
        self._side().delete(name)

    def why_no_documents(self) -> str | None:
        side = self._side()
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
        if spec.distance == "euclid":  # the call that adds a vector takes no settings for its graph
            settings = {name: models.VectorParamsDiff(hnsw_config=_BALL_GRAPH)}
            try:
                self._points.call(self._client.update_collection, vectors_config=settings)
            except ServerError as error:
                if error.status != 403:
                    raise
                log.warning("The API key may not set m = 48 for %s, so its searches may miss more.", name)
        self._points.look()

    def drop_vector(self, name: str) -> None:
        if name not in self.vectors():
            return
        if self.keeps_vector_names():
            writes.clear_vector(self._points, name)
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
            type=schema_type, enable_hnsw=False, **self._on_disk()
        )
        self._index(key, schema)

    def index_words(self, path: FieldPath) -> None:
        if searches.has_text_queries(self._points) and self.index_of(path) != "text":
            schema = models.TextIndexParams(
                type=models.TextIndexType.TEXT,
                tokenizer=models.TokenizerType.WHITESPACE,
                lowercase=False,
                enable_hnsw=False,
                scoring=True,
                **self._on_disk(),
            )
            self._index(common.json_path(path), schema)

    def _index(self, key: str, schema: Any) -> None:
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

    def upsert(self, points: Points) -> None:
        common.check_vectors(len(points), points.vectors, self.vectors())
        writes.upsert(self._points, points, self._batch_size)

    def fill_vectors(self, name: str, ids: Sequence[PointId], vectors: Array) -> None:
        common.check_vectors(len(ids), {name: vectors}, self.vectors())
        writes.fill_vectors(self._points, name, ids, vectors, self._batch_size)

    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None:
        writes.set_payloads(self._points, ids, payloads, self._batch_size)

    def delete(self, ids: Sequence[PointId]) -> None:
        for batch in chunked(ids, self._batch_size):
            self._points.call(self._client.delete, models.PointIdsList(points=list(batch)), wait=True)

    def count(self, where: Filter = ()) -> int:
        """Where strict mode forbids exact counts, ids are counted: an estimate can take a few for none."""
        if self._points.settings.allows_exact:
            return self.estimate_count(where)
        counted = 0
        for points in self.scroll(where, payload=False, batch=10_000):
            counted += len(points)
            if counted > _COUNTED_BY_IDS:
                log.warning(
                    "Strict mode forbids exact counts, so those above %s are estimates.",
                    f"{_COUNTED_BY_IDS:,}",
                )
                return max(counted, self.estimate_count(where))
        return counted

    def estimate_count(self, where: Filter) -> int:
        settings = self._points.settings
        return self._points.call(self._client.count, settings.filter(where), settings.allows_exact).count

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        counts = self._facet(path, (), limit, exact=False)
        return None if counts is None else list(counts)

    def count_values(self, path: FieldPath, where: Filter, limit: int) -> dict[str, int] | None:
        return self._facet(path, where, limit, exact=True)

    def latest(self, path: FieldPath, where: Filter, limit: int) -> Points | None:
        settings, key = self._points.settings, common.json_path(path)
        index = settings.indexes.get(key)
        has_index = index is not None and index.data_type == models.PayloadSchemaType.DATETIME
        if not has_index or settings.limit("max_query_limit", limit) < limit:
            return None
        order = models.OrderBy(key=key, direction=models.Direction.DESC)
        records, _ = self._points.call(self._client.scroll, settings.filter(where), limit, order)
        return common.to_points(records, (), True)

    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        return common.to_points(self._points.retrieve(ids, vectors, payload=payload), vectors, payload)

    def scroll(
        self,
        where: Filter = (),
        *,
        vectors: Sequence[str] = (),
        payload: bool = True,
        batch: int = 512,
        start: PointId | None = None,
    ) -> Iterator[Points]:
        for records in self._points.scroll(where, vectors, payload=payload, batch=batch, start=start):
            yield common.to_points(records, vectors, payload)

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
        return searches.nearest(
            self._points, vector, queries, limit, where, with_vector=with_vector, breadth=breadth
        )

    def best_by_words(self, path: FieldPath, words: str, where: Filter, limit: int) -> list[PointId] | None:
        return searches.best_by_words(self._points, path, words, where, limit)

    def best_by_sum(
        self, ids: Sequence[PointId], terms: Sequence[tuple[str, Array, float]], limit: int
    ) -> list[PointId] | None:
        return searches.best_by_sum(self._points, ids, terms, limit)

    def best_in_ball(
        self, ids: Sequence[PointId], vector: str, query: Array, curvature: float, limit: int
    ) -> list[PointId] | None:
        return searches.best_in_ball(self._points, ids, vector, query, curvature, limit)

    @property
    def _is_alias(self) -> bool:
        return self._points.name != self._name

    def _side(self) -> SideCollection:
        """Each of hvdb's operations begins with the record, so this is where an alias is followed.

        A name that has documents of its own is not looked up.
        """
        if self._is_alias or not self._documents.exists():
            aliases = self._server(self._client.get_aliases).aliases
            name = {each.alias_name: each.collection_name for each in aliases}.get(self._name, self._name)
            if name != self._points.name:
                self._points = ServerCollection(self._server, name)
                self._documents = SideCollection(self._server, name)
        return self._documents

    def _facet(self, path: FieldPath, where: Filter, limit: int, *, exact: bool) -> dict[str, int] | None:
        settings = self._points.look()  # the index may be new
        if not settings or not settings.has_text_index(path) or (exact and not settings.allows_exact):
            return None
        allowed = settings.limit("max_query_limit", limit)
        key, native = common.json_path(path), settings.filter(where)
        hits = self._points.call(self._client.facet, key, native, limit=allowed, exact=exact).hits
        # A facet has no second page, and a list that strict mode cut short would pass for a whole one.
        was_cut_short = allowed < limit and len(hits) == allowed
        return None if was_cut_short else common.facet_counts(hits)

    def _on_disk(self) -> dict[str, Any]:
        has_tiers = self._server.version >= _MEMORY_TIERS_SINCE
        return {"memory": models.Memory.COLD} if has_tiers else {"on_disk": True}

    def _in_memory(self) -> dict[str, Any]:
        has_tiers = self._server.version >= _MEMORY_TIERS_SINCE
        return {"memory": models.Memory.PINNED} if has_tiers else {"always_ram": True}

    def _quantization(self, layout: Layout) -> models.QuantizationConfig | None:
        if layout.quantization == "scalar":
            scalar = models.ScalarQuantizationConfig(type=models.ScalarType.INT8, **self._in_memory())
            return models.ScalarQuantization(scalar=scalar)
        if layout.quantization == "binary":
            return models.BinaryQuantization(binary=models.BinaryQuantizationConfig(**self._in_memory()))
        return None


def _storage(spec: VectorSpec) -> dict[str, Any]:
    datatype = models.Datatype.FLOAT16 if spec.distance == "cosine" else None
    return {"size": spec.dim, "distance": models.Distance(spec.distance.capitalize()), "datatype": datatype}
