"""Reading a collection's points, whoever wrote them."""

import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import NotFoundError
from hvdb.filters import FieldPath, Filter
from hvdb.geometry.manifolds import manifold_of
from hvdb.ports import FieldKind, Payload, PointId, Points, Store
from hvdb.progress import task
from hvdb.schema.hit import Hit
from hvdb.schema.payload import part_number, point_id, searched_fields
from hvdb.storage.documents import Documents
from hvdb.storage.record import Record

Fields = Mapping[str, tuple[FieldPath, FieldKind]]


class Embedded(NamedTuple):
    """A batch of points with the model's embeddings. `payloads` is empty unless it was asked for."""

    ids: list[PointId]
    payloads: list[Payload]
    embeddings: Array


class StoredFile(NamedTuple):
    """A point whose file may be a query's."""

    id: PointId
    path: str | None
    hash: str | None
    embedding: Array


class Repository(ABC):
    """One collection, with its record as it was when the repository was opened."""

    # False where another application writes points, and so leaves notions' vectors missing or out of date.
    is_sole_writer: bool
    # True where the first ids are a fair sample of all.
    has_random_ids: bool

    def __init__(self, store: Store, name: str, documents: Documents, record: Record) -> None:
        self.store = store
        self.name = name
        self.documents = documents
        self.record = record
        self.geometry = manifold_of(record.model.curvature if record.model else None)

    @abstractmethod
    def fields(self) -> Fields:
        """What a filter can name, in lower case."""

    @abstractmethod
    def first_parts(self) -> Filter:
        """The filter that keeps one point of each asset."""

    @abstractmethod
    def asset_of(self, id: PointId) -> PointId:
        """A value that the parts of one asset share."""

    @abstractmethod
    def ids_for(self, key: str | int) -> list[PointId]:
        """The ids that a key, as a user typed it, may mean. The likeliest comes first."""

    @abstractmethod
    def to_hit(self, id: PointId, payload: Payload) -> Hit:
        """A point as users see it, with no score yet."""

    @abstractmethod
    def parts_of(self, key: str | int) -> list[Hit]: ...

    @abstractmethod
    def content_hash(self, payload: Payload) -> str | None: ...

    @abstractmethod
    def find_files(self, hashes: Iterable[str], paths: Iterable[str]) -> Iterator[StoredFile]:
        """The points known to have one of these contents or paths, each file's first frame first."""

    @abstractmethod
    def find_copies(self, hashes: Iterable[str], where: Filter) -> dict[str, list[PointId]]:
        """The points known to have each of these contents."""

    def fields_with(self, payloads: Iterable[Payload]) -> Fields:
        """`fields`, and any that only these payloads show. They are left unread where all are known."""
        return self.fields()

    def searched_fields(self, payload: Payload) -> Payload:
        """Those whose words a text search may match."""
        return searched_fields(payload)

    def payloads(self, where: Filter = ()) -> Iterator[Payload]:
        with task("Reading the points") as advance:
            for points in self.store.scroll(where, batch=2048):
                yield from points.payloads
                advance(len(points))

    def count_assets(self, where: Filter = ()) -> int:
        """Those whose first part passes."""
        return self.store.count([*where, *self.first_parts()])

    def hits(self, ids: Iterable[PointId]) -> dict[PointId, Hit]:
        """Those of the points that still exist."""
        hits: dict[PointId, Hit] = {}
        for batch in chunked(ids, 2048):
            hits |= self._to_hits(self.store.retrieve(batch))
        return hits

    def stored_ids(self, key: str) -> list[PointId]:
        """Those of the ids that a key may mean which exist."""
        try:
            return self.store.retrieve(self.ids_for(key), payload=False).ids
        except NotFoundError:  # it does not even have the form of an id
            return []

    def get(self, key: str | int) -> Hit:
        candidates = self.ids_for(key)
        found = self.hits(candidates)
        for id in candidates:
            if id in found:
                return found[id]
        raise NotFoundError(f"No asset has the id {key!r}.")

    def get_part(self, key: str | int, part: int) -> Hit:
        if not part:
            return self.get(key)
        for hit in self.parts_of(key):
            if part_number(hit.payload) == part:
                return hit
        raise NotFoundError(f"{key!r} has no part {part}.")

    def id_of_part(self, key: str | int, part: int) -> PointId:
        hit = self.get_part(key, part)
        return point_id(str(hit.id), part) if self.is_sole_writer else hit.id

    def page(self, where: Filter, limit: int, cursor: str | None) -> tuple[list[Hit], str | None]:
        """Assets in the order of their ids, each by its first part that passes, and the next cursor."""
        hits: dict[PointId, Hit] = {}
        start = parse_point_id(cursor) if cursor else None
        for points in self.store.scroll(where, batch=limit + 1, start=start):
            for id, payload in zip(points.ids, points.payloads, strict=True):
                asset = self.asset_of(id)
                if asset not in hits and len(hits) == limit:
                    return list(hits.values()), str(id)
                hit = self.to_hit(id, payload)
                if asset not in hits or part_number(payload) < part_number(hits[asset].payload):
                    hits[asset] = hit
        return list(hits.values()), None

    def stream(self, where: Filter = (), *, payload: bool = False) -> Iterator[Embedded]:
        for points in self.store.scroll(where, vectors=[self.record.vector], payload=payload):
            if points:
                yield self._embedded(points)

    def fetch(self, ids: Iterable[PointId], *, payload: bool = False) -> Iterator[Embedded]:
        """Those of the points that exist, in any order."""
        for batch in chunked(ids, 512):
            if points := self.store.retrieve(batch, vectors=[self.record.vector], payload=payload):
                yield self._embedded(points)

    def sample(self, size: int, where: Filter = (), *, payload: bool = False) -> Embedded:
        """Up to `size` assets from all over the collection, the same ones each time."""
        enough = size if self.has_random_ids else 1_000_000
        ids: list[PointId] = []
        for points in self.store.scroll([*where, *self.first_parts()], payload=False, batch=2048):
            ids += points.ids
            if len(ids) >= enough:
                break
        step = max(1, len(ids) // size)
        batches = list(self.fetch(ids[::step][:size], payload=payload))
        nothing = np.empty((0, self.record.dim), np.float32)
        return Embedded(
            [id for batch in batches for id in batch.ids],
            [each for batch in batches for each in batch.payloads],
            np.concatenate([nothing, *(batch.embeddings for batch in batches)]),
        )

    def _embedded(self, points: Points) -> Embedded:
        embeddings = self.geometry.normalise(points.vectors[self.record.vector])
        return Embedded(points.ids, points.payloads, embeddings)

    def _to_hits(self, points: Points) -> dict[PointId, Hit]:
        return dict(zip(points.ids, map(self.to_hit, points.ids, points.payloads), strict=True))


def parse_point_id(text: str) -> PointId:
    if text.isdecimal() and int(text) < 1 << 64:
        return int(text)
    try:
        return str(uuid.UUID(text))
    except ValueError:
        raise NotFoundError(f"{text[:80]!r} is not a Qdrant id: those are integers or UUIDs.") from None


def is_same_file(first: str | None, second: str | None) -> bool:
    if not (first and second) or "\0" in first + second:
        return False
    return os.path.realpath(first) == os.path.realpath(second)
