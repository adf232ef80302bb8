"""The Store port on a Qdrant server or cluster, through qdrant-client."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from more_itertools import chunked
from qdrant_client import models

from hvdb.arrays import Array
from hvdb.filters import FieldPath, Filter, HasVector, Not
from hvdb.ports import SEARCH_BREADTH, Connection, FieldKind, Layout, Payload, PointId, Points, VectorSpec
from hvdb.progress import log
from hvdb_qdrant import common
from hvdb_qdrant.connection import Server, ServerError
from hvdb_qdrant.side_collection import SideCollection, create_if_missing

_NEW_VECTORS_SINCE = (1, 18)
_NUMBERS_PER_REQUEST = 1_000_000  # about 20 MB of JSON, and a request may have 32
_DIALECT = common.Dialect(
    models, models.Range, models.DatetimeRange, lambda name: models.HasVectorCondition(has_vector=name)
)
_BALL_GRAPH = models.HnswConfigDiff(m=common.BALL_GRAPH_LINKS)
_QUANTIZATION: dict[str | None, Any] = {
    "scalar": models.ScalarQuantization(
        scalar=models.ScalarQuantizationConfig(type=models.ScalarType.INT8, always_ram=True)
    ),
    "binary": models.BinaryQuantization(binary=models.BinaryQuantizationConfig(always_ram=True)),
}


class ClientStore:
    def __init__(self, db: object, collection: str, connection: Connection) -> None:
        self._name = common.check_collection_name(collection)
        self._call = Server(db, connection)
        self._client, self.location = self._call.client, self._call.location
        self._side = SideCollection(self._call, collection)
        self._batch_size = connection.batch_size
        self._seen_vectors: dict[str, VectorSpec] = {}  # saves each search a round trip

    def close(self) -> None:
        self._call.close()

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def collections(self) -> list[str]:
        names = [each.name for each in self._call(self._client.get_collections).collections]
        return sorted(
            name.removesuffix(common.SIDE_SUFFIX) for name in names if name.endswith(common.SIDE_SUFFIX)
        )

    def create(
        self, vectors: Mapping[str, VectorSpec], layout: Layout, documents: Mapping[str, bytes]
    ) -> None:
        for name, spec in vectors.items():
            common.check_new_vector(name, spec)
        self._side.create(layout.replicas)
        for name, data in documents.items():
            if not self._side.write(name, data, replace=False) and self._side.read(name) != data:
                return
        create_if_missing(
            self._call,
            self._name,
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
        if not keep_points:
            self._call(self._client.delete_collection, self._name)
        self._side.drop()  # last: while the record is there, the command can be run again

    def documents(self) -> dict[str, str]:
        return self._side.stamps()

    def read_document(self, name: str) -> bytes | None:
        return self._side.read(name)

    def write_document(self, name: str, data: bytes, *, replace: bool = True) -> bool:
        if not self._side.exists():
            self._side.create(self._info().config.params.replication_factor)
        return self._side.write(name, data, replace=replace)

    def delete_document(self, name: str) -> None:
        self._side.delete(name)

    def vectors(self) -> dict[str, VectorSpec]:
        if not self._call(self._client.collection_exists, self._name):
            return {}
        config = self._info().config.params.vectors or {}
        named = config if isinstance(config, dict) else {"": config}
        self._seen_vectors = {
            name: VectorSpec(each.size, each.distance.value.lower())
            for name, each in named.items()
            if not each.multivector_config
        }
        return dict(self._seen_vectors)

    def why_no_new_vectors(self) -> str | None:
        if self._version >= _NEW_VECTORS_SINCE:
            return None
        return "this server runs Qdrant {}.{}, and adding a named vector needs {}.{}".format(
            *self._version, *_NEW_VECTORS_SINCE
        )

    def add_vector(self, name: str, spec: VectorSpec) -> None:
        common.check_new_vector(name, spec)
        if name not in self.vectors():
            config = models.DenseVectorNameConfig(dense=models.DenseVectorConfig(**_storage(spec)))
            self._call(self._client.create_vector_name, self._name, name, config, wait=True)
            self._seen_vectors[name] = spec
        if spec.distance == "euclid":  # the call that adds a vector takes no settings for its graph
            settings = {name: models.VectorParamsDiff(hnsw_config=_BALL_GRAPH)}
            self._call(self._client.update_collection, self._name, vectors_config=settings)

    def drop_vector(self, name: str) -> None:
        if name in self.vectors():
            self._call(self._client.delete_vector_name, self._name, name, wait=True)

    def index_field(self, path: FieldPath, kind: FieldKind) -> None:
        if self._call.is_local:  # it has no indexes, and warns of each
            return
        key, schema_type = common.json_path(path), common.SCHEMA_TYPES[kind]
        existing = self._info().payload_schema.get(key)
        if existing and existing.data_type.value == schema_type:
            return
        schema = getattr(models, f"{schema_type.capitalize()}IndexParams")(
            type=schema_type, on_disk=True, enable_hnsw=False
        )
        try:
            self._call(self._client.create_payload_index, self._name, key, schema, wait=True)
        except ServerError as error:
            if error.status != 400:
                raise
            log.warning("%s has no index, so filters on it are slow or refused. %s", key, error)

    def optimize(self, *, even_if_small: bool = False) -> None:
        """A server builds its indexes in the background."""

    def upsert(self, points: Points) -> None:
        common.check_vectors(len(points), points.vectors, self.vectors())
        for rows in chunked(range(len(points)), self._write_size(points.vectors)):
            batch = [
                models.PointStruct(
                    id=points.ids[row],
                    vector={name: each[row].tolist() for name, each in points.vectors.items()},
                    payload=points.payloads[row],
                )
                for row in rows
            ]
            self._call(self._client.upsert, self._name, batch, wait=True)

    def fill_vectors(self, name: str, ids: Sequence[PointId], vectors: Array) -> None:
        common.check_vectors(len(ids), {name: vectors}, self.vectors())
        lacking = self._filter([Not(HasVector(name))])
        for rows in chunked(range(len(ids)), self._write_size({name: vectors})):
            existing = set(self.retrieve([ids[row] for row in rows], payload=False).ids)
            if batch := [
                models.PointVectors(id=ids[r], vector={name: vectors[r].tolist()})
                for r in rows
                if ids[r] in existing
            ]:
                self._call(self._client.update_vectors, self._name, batch, wait=True, update_filter=lacking)

    def set_payloads(self, ids: Sequence[PointId], payloads: Sequence[Payload]) -> None:
        operations = (
            models.OverwritePayloadOperation(
                overwrite_payload=models.SetPayload(payload=payload, points=[id])
            )
            for id, payload in zip(ids, payloads, strict=True)
        )
        for batch in chunked(operations, self._batch_size):
            self._call(self._client.batch_update_points, self._name, batch, wait=True)

    def delete(self, ids: Sequence[PointId]) -> None:
        for batch in chunked(ids, self._batch_size):
            self._call(self._client.delete, self._name, models.PointIdsList(points=list(batch)), wait=True)

    def count(self, where: Filter = ()) -> int:
        return self._call(self._client.count, self._name, self._filter(where), exact=True).count

    def distinct_values(self, path: FieldPath, limit: int) -> list[str] | None:
        key = common.json_path(path)
        index = self._info().payload_schema.get(key)
        if not index or index.data_type != models.PayloadSchemaType.KEYWORD:
            return None
        allowed = self._limit("max_query_limit", limit)
        hits = self._call(self._client.facet, self._name, key, limit=allowed).hits
        # A facet has no second page, and a list that strict mode cut short would pass for a whole one.
        was_cut_short = allowed < limit and len(hits) == allowed
        return None if was_cut_short else common.facet_texts(hits)

    def count_values(self, path: FieldPath, where: Filter, limit: int) -> dict[str, int] | None:
        key = common.json_path(path)
        index = self._info().payload_schema.get(key)
        if not index or index.data_type != models.PayloadSchemaType.KEYWORD:
            return None
        if self._strict_mode:  # it may refuse an exact facet, or cut it short
            return None
        found = self._call(self._client.facet, self._name, key, self._filter(where), limit=limit, exact=True)
        return common.facet_counts(found.hits)

    def retrieve(
        self, ids: Sequence[PointId], *, vectors: Sequence[str] = (), payload: bool = True
    ) -> Points:
        records = []
        for batch in chunked(ids, self._limit("max_query_limit", 1024)):
            records += self._call(self._client.retrieve, self._name, batch, payload, list(vectors) or False)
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
        offset: Any = start
        native = self._filter(where)
        while True:
            records, offset = self._call(
                self._client.scroll,
                self._name,
                native,
                limit=self._limit("max_query_limit", batch),
                offset=offset,
                with_payload=payload,
                with_vectors=list(vectors) or False,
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
        wanted, page = [vector] if with_vector else [], self._limit("max_query_limit", limit)
        spec = self._seen_vectors.get(vector) or self.vectors().get(vector)
        params = self._search_params(common.search_effort(spec, limit, breadth))
        requests = [
            models.QueryRequest(
                query=query,
                using=vector or None,
                filter=self._filter(where),
                params=None if self._call.is_local else params,
                offset=offset,
                limit=min(page, limit - offset),
                with_vector=wanted or False,
                with_payload=False,
            )
            for query in queries.tolist()
            for offset in range(0, limit, page)
        ]
        pages = []
        for batch in chunked(requests, self._limit("search_max_batchsize", len(requests) or 1)):
            pages += self._call(self._client.query_batch_points, self._name, batch)
        # Approximate pages can overlap.
        hits = (
            {hit.id: hit for each in own for hit in each.points} for own in chunked(pages, -(-limit // page))
        )
        return [common.to_points(each.values(), wanted, False) for each in hits]

    def _search_params(self, effort: common.Effort) -> models.SearchParams:
        most_oversampling = getattr(self._strict_mode, "search_max_oversampling", None) or effort.oversampling
        return models.SearchParams(
            hnsw_ef=self._limit("search_max_hnsw_ef", effort.breadth),
            quantization=models.QuantizationSearchParams(
                ignore=effort.ignores_quantization,
                rescore=True,
                oversampling=min(effort.oversampling, most_oversampling),
            ),
            acorn=models.AcornSearchParams(enable=True, max_selectivity=effort.acorn_below),
        )

    def _filter(self, where: Filter) -> Any:
        return replace(_DIALECT, max_values=self._limit("condition_max_size", _DIALECT.max_values)).filter(
            where
        )

    def _info(self) -> models.CollectionInfo:
        return self._call(self._client.get_collection, self._name)

    @cached_property
    def _version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self._call(self._client.info).version)[:2]))

    @cached_property
    def _strict_mode(self) -> object:
        config = self._info().config.strict_mode_config
        return config if config and config.enabled else None

    def _limit(self, setting: str, wanted: int) -> int:
        return min(wanted, getattr(self._strict_mode, setting, None) or wanted)

    def _write_size(self, vectors: Mapping[str, Array]) -> int:
        numbers = sum(each.shape[1] for each in vectors.values())
        return self._limit(
            "upsert_max_batchsize", max(1, min(self._batch_size, _NUMBERS_PER_REQUEST // numbers))
        )


def _storage(spec: VectorSpec) -> dict[str, Any]:
    datatype = models.Datatype.FLOAT16 if spec.distance == "cosine" else None
    return {"size": spec.dim, "distance": models.Distance(spec.distance.capitalize()), "datatype": datatype}
