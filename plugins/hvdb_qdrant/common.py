"""What both adapters share: Qdrant's rules for names and batches, and its filters."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError, StoreError
from hvdb.filters import EACH, AnyOf, Between, Condition, FieldPath, Filter, HasVector, Native, Not, OneOf
from hvdb.ports import Points, VectorSpec

SIDE_SUFFIX = "__hvdb"
# HNSW's m in a ball. The points near the origin take the links, and the usual 16 cut outer ones off.
BALL_GRAPH_LINKS = 48
_BALL_BREADTH = 1024  # even with those links, the usual breadth misses outer points
SCHEMA_TYPES = {"text": "keyword", "integer": "integer", "float": "float", "bool": "bool", "date": "datetime"}


@dataclass(frozen=True)
class Effort:
    """How hard a graph search works.

    Attributes:
        breadth: The candidates that it keeps in hand: HNSW's ef.
        oversampling: Under quantization, this many times the limit are ranked again by their full vectors.
            Qdrant would otherwise rank by the codes alone.
        ignores_quantization: The codes lose the small distances of a ball, so it is searched without them.
        acorn_below: Under a filter that keeps less than this share of the points, the search also steps
            through the rejected ones (ACORN). A ball always needs that: a few inner points hold it together.
    """

    breadth: int
    oversampling: float
    ignores_quantization: bool
    acorn_below: float


def search_effort(spec: VectorSpec | None, limit: int, breadth: int) -> Effort:
    """The effort for the nearest `limit` points of a vector, with at least `breadth` candidates."""
    is_ball = spec is not None and spec.distance == "euclid"
    breadth = max(limit, breadth, _BALL_BREADTH if is_ball else 0)
    oversampling = max(2.0, breadth / max(limit, 1))
    return Effort(breadth, oversampling, ignores_quantization=is_ball, acorn_below=1.0 if is_ball else 0.4)


def check_collection_name(name: str) -> str:
    if not _is_plain(name) or name.endswith(SIDE_SUFFIX):
        raise InputError(
            f'{name!r} cannot name a collection. Use up to 200 bytes, without < > : " / \\ | ? * # %, '
            f"a dot at the start or {SIDE_SUFFIX} at the end."
        )
    return name


def check_new_vector(name: str, spec: VectorSpec) -> None:
    """Edge accepts a bad name or size, and then never opens the shard again."""
    if not _is_plain(name) or not 0 < spec.dim <= 65_536:
        raise StoreError(f"Qdrant cannot hold a vector named {name!r} with {spec.dim} dimensions.")


def check_vectors(count: int, vectors: Mapping[str, Array], specs: Mapping[str, VectorSpec]) -> None:
    """Qdrant applies part of a batch that fails, and Edge accepts NaN."""
    for name, rows in vectors.items():
        if name not in specs or rows.shape != (count, specs[name].dim) or not np.isfinite(rows).all():
            raise StoreError(f"The vectors for {name!r} are not finite, or do not fit the collection.")


def vectors_named_in(where: Filter) -> Iterator[str]:
    """The vectors whose presence the filter asks about."""
    for condition in where:
        match condition:
            case HasVector(name):
                yield name
            case Not(inner):
                yield from vectors_named_in([inner])
            case AnyOf(conditions):
                yield from vectors_named_in(conditions)


def require_vectors(names: Iterable[str], specs: Mapping[str, VectorSpec]) -> None:
    """Refuse a request for a vector that is not there. Edge would answer as if no point had it.

    Raises:
        StoreError: One of the names is not in `specs`.
    """
    for name in names:
        if name not in specs:
            raise StoreError(f"The collection has no vector {name!r}. It may have just been dropped.")


def _is_plain(name: str) -> bool:
    return (
        bool(re.fullmatch(r'(?!\.)[^<>:"/\\|?*#%]+', name))
        and name.isprintable()
        and len(name.encode()) <= 200
    )


@lru_cache(maxsize=4096)  # an audit asks for each field of each point
def json_path(path: FieldPath) -> str:
    steps: list[str] = []
    for part in path:
        if part == EACH and steps:
            steps[-1] += "[]"
        else:
            steps.append(part if re.fullmatch(r"\w+", part, re.ASCII) else f'"{part}"')
    return ".".join(steps)


def to_points(records: Iterable[Any], vectors: Sequence[str], payload: bool) -> Points:
    """Either library's records as a batch, without those that lack one of the vectors."""
    points = Points([])
    rows: dict[str, list[Array]] = {name: [] for name in vectors}
    for record in records:
        if vectors:
            named = record.vector  # Edge builds the lists anew on every access
            named = named if isinstance(named, dict) else {"": named}
            if not all(named.get(name) for name in vectors):
                continue
            for name in vectors:
                rows[name].append(np.array(named[name], np.float32))  # a list takes eight times the memory
        points.ids.append(record.id if isinstance(record.id, int) else str(record.id))
        if payload:
            points.payloads.append(record.payload or {})
    points.vectors = {name: np.array(values, np.float32) for name, values in rows.items()}
    return points


def facet_counts(hits: Iterable[Any]) -> dict[str, int]:
    """The values of either library's facet. An index may remember one that no point holds any more."""
    return {hit.value: hit.count for hit in hits if hit.count and isinstance(hit.value, str)}


@dataclass(frozen=True)
class Dialect:
    """The two libraries' filter classes differ in only a few names."""

    api: Any
    number_range: Callable[..., Any]
    date_range: Callable[..., Any]
    has_vector: Callable[[str], Any]
    boolean: Callable[[bool], Any] = bool
    max_values: int = 1 << 30  # in one condition

    def filter(self, where: Filter) -> Any:
        return self.api.Filter(must=[self._condition(each) for each in where]) if where else None

    def _condition(self, condition: Condition) -> Any:
        api = self.api
        match condition:
            case OneOf(path, [bool(flag)]):
                return api.FieldCondition(key=json_path(path), match=api.MatchValue(value=self.boolean(flag)))
            case OneOf(path, values) if len(values) > (most := self.max_values):
                return self._condition(
                    AnyOf([OneOf(path, values[at : at + most]) for at in range(0, len(values), most)])
                )
            case OneOf(path, values):
                match = (
                    api.MatchValue(value=values[0]) if len(values) == 1 else api.MatchAny(any=list(values))
                )
                return api.FieldCondition(key=json_path(path), match=match)
            case Between(path, gt, gte, lt, lte):
                is_date = any(isinstance(bound, str) for bound in (gt, gte, lt, lte))
                bounds = (self.date_range if is_date else self.number_range)(gt=gt, gte=gte, lt=lt, lte=lte)
                return api.FieldCondition(key=json_path(path), range=bounds)
            case HasVector(name):
                return self.has_vector(name)
            case AnyOf(conditions):
                return api.Filter(should=[self._condition(each) for each in conditions])
            case Not(inner):
                return api.Filter(must_not=[self._condition(inner)])
            case Native(native) if isinstance(native, api.Filter):
                return native
        raise InputError(
            f"This database takes expressions such as 'color=red', or a Filter of {api.__name__}. "
            "qdrant-client's Filter needs a server or a QdrantClient."
        )
