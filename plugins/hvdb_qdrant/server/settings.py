"""What a server says of one collection, and what follows from it for hvdb's requests."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qdrant_client import models

from hvdb.filters import AnyOf, Between, Condition, FieldPath, Filter, Native, Not, OneOf
from hvdb.ports import VectorSpec
from hvdb_qdrant import common

_DIALECT = common.Dialect(
    models, models.Range, models.DatetimeRange, lambda name: models.HasVectorCondition(has_vector=name)
)
_TEXT_INDEXES = (models.PayloadSchemaType.KEYWORD, models.PayloadSchemaType.UUID)
_LARGEST_INTEGER = 2**63 - 1


class Settings:
    def __init__(self, info: models.CollectionInfo) -> None:
        self._config = config = info.config
        strict = config.strict_mode_config
        self._strict = strict if strict and strict.enabled else None
        vectors = config.params.vectors or {}
        self._vector_params = vectors if isinstance(vectors, dict) else {"": vectors}
        self.indexes = info.payload_schema
        self.replicas = config.params.replication_factor
        self.vectors = {
            name: VectorSpec(each.size, each.distance.value.lower())
            for name, each in self._vector_params.items()
            if not each.multivector_config
        }

    @property
    def allows_exact(self) -> bool:
        return not self._strict or self._strict.search_allow_exact is not False

    def limit(self, setting: str, wanted: int) -> int:
        """As much of `wanted` as this setting of strict mode allows."""
        return min(wanted, getattr(self._strict, setting, None) or wanted)

    def has_text_index(self, path: FieldPath) -> bool:
        index = self.indexes.get(common.json_path(path))
        return index is not None and index.data_type in _TEXT_INDEXES

    def filter(self, where: Filter) -> Any:
        dialect = replace(_DIALECT, max_values=self.limit("condition_max_size", _DIALECT.max_values))
        return dialect.filter([self._fitted(condition) for condition in where])

    def search_params(self, vector: str, limit: int, breadth: int) -> models.SearchParams:
        effort = common.search_effort(self.vectors.get(vector), limit, breadth)
        most_oversampling = getattr(self._strict, "search_max_oversampling", None) or effort.oversampling
        return models.SearchParams(
            hnsw_ef=self.limit("search_max_hnsw_ef", effort.breadth),
            quantization=models.QuantizationSearchParams(
                ignore=effort.ignores_quantization,
                rescore=True,
                oversampling=min(effort.oversampling, most_oversampling),
            ),
            acorn=models.AcornSearchParams(enable=True, max_selectivity=effort.acorn_below),
        )

    def has_graph_of_ball(self, vector: str) -> bool:
        """The distance alone does not tell: an application's unit vectors may be Euclidean too."""
        is_euclidean = vector in self.vectors and self.vectors[vector].distance == "euclid"
        return is_euclidean and self._links(vector) == common.BALL_GRAPH_LINKS

    def missing_tenants(self, vector: str, where: Filter) -> list[str]:
        """The tenant fields, if the search needs one of them to have a graph and names none."""
        tenants = [key for key, index in self.indexes.items() if getattr(index.params, "is_tenant", False)]
        is_unreadable = any(isinstance(condition, Native) for condition in where)
        if self._links(vector) or is_unreadable or not set(tenants).isdisjoint(_matched_keys(where)):
            return []
        return sorted(tenants)

    def _links(self, vector: str) -> int:
        own_graph = self._vector_params[vector].hnsw_config if vector in self._vector_params else None
        return own_graph.m if own_graph and own_graph.m is not None else self._config.hnsw_config.m

    def _fitted(self, condition: Condition) -> Condition:
        """The same test in the form that the field's index serves. Strict mode refuses any other."""
        match condition:
            case Not(inner):
                return Not(self._fitted(inner))
            case AnyOf(conditions):
                return AnyOf([self._fitted(each) for each in conditions])
            case Between(path, None, int() | float() as low, None, high) if low == high:
                index = self.indexes.get(common.json_path(path))
                if index and getattr(index.params, "range", None) is False:
                    is_integer = low == int(low) and abs(low) <= _LARGEST_INTEGER
                    return OneOf(path, [int(low)] if is_integer else [])
            case OneOf(path, values):
                index = self.indexes.get(common.json_path(path))
                if index and index.data_type == models.PayloadSchemaType.UUID:
                    return OneOf(path, [str(value) for value in values if _is_uuid(str(value))])
        return condition


def _matched_keys(where: Filter) -> Iterator[str]:
    for condition in where:
        match condition:
            case OneOf(path):
                yield common.json_path(path)
            case AnyOf(conditions):
                yield from _matched_keys(conditions)


def _is_uuid(text: str) -> bool:
    try:
        uuid.UUID(text)
    except ValueError:
        return False
    return True
