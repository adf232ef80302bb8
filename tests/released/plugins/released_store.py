"""A store in memory, at released://NAME. It writes the abstract methods of `Store`, and no others."""

import hashlib
import json
import operator
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from hvdb.errors import StoreError
from hvdb.filters import EACH, AnyOf, Between, HasVector, Not, OneOf
from hvdb.ports import SEARCH_BREADTH, Points, Store

DISTANCES = {
    "cosine": lambda stored, query: -(stored @ query) / np.linalg.norm(stored, axis=1).clip(1e-12),
    "euclid": lambda stored, query: np.linalg.norm(stored - query, axis=1),
}
BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


@dataclass
class Point:
    payload: dict
    vectors: dict


@dataclass
class Contents:
    specs: dict = field(default_factory=dict)
    documents: dict = field(default_factory=dict)
    points: dict = field(default_factory=dict)


CONNECTIONS = {}  # the last one given for each address
_DATABASES = defaultdict(lambda: defaultdict(Contents))


class MemoryStore(Store):
    def __init__(self, db, collection, connection):
        self.location, CONNECTIONS[db] = db, connection
        self._database = _DATABASES[db]
        self._own = self._database[collection]

    def collections(self):
        return sorted(name for name, contents in self._database.items() if contents.documents)

    def create(self, vectors, layout, documents):
        if all(self._own.documents.setdefault(name, data) == data for name, data in documents.items()):
            self._own.specs = self._own.specs or dict(vectors)

    def drop(self, *, keep_points=False):
        self._own.documents.clear()
        if not keep_points:
            self._own.specs.clear()
            self._own.points.clear()

    def documents(self):
        return {name: hashlib.sha256(data).hexdigest() for name, data in list(self._own.documents.items())}

    def read_document(self, name):
        return self._own.documents.get(name)

    def write_document(self, name, data, *, replace=True):
        if name in self._own.documents and not replace:
            return False
        self._own.documents[name] = data
        return True

    def delete_document(self, name):
        self._own.documents.pop(name, None)

    def vectors(self):
        return dict(self._own.specs)

    def add_vector(self, name, spec):
        self._own.specs.setdefault(name, spec)

    def drop_vector(self, name):
        self._own.specs.pop(name, None)
        for point in list(self._own.points.values()):
            point.vectors.pop(name, None)

    def upsert(self, points):
        arrays = {name: self._checked(name, points.ids, each) for name, each in points.vectors.items()}
        for row, (id, payload) in enumerate(zip(points.ids, points.payloads, strict=True)):
            vectors = {name: array[row] for name, array in arrays.items()}
            self._own.points[id] = Point(_through_json(payload), vectors)

    def fill_vectors(self, name, ids, vectors):
        for id, vector in zip(ids, self._checked(name, ids, vectors), strict=True):
            if point := self._own.points.get(id):
                point.vectors.setdefault(name, vector)

    def set_payloads(self, ids, payloads):
        for id, payload in zip(ids, payloads, strict=True):
            if point := self._own.points.get(id):
                point.payload = _through_json(payload)

    def delete(self, ids):
        for id in ids:
            self._own.points.pop(id, None)

    def count(self, where=()):
        return len(self._matching(where))

    def retrieve(self, ids, *, vectors=(), payload=True):
        # The port promises no order, so the core must not count on getting its own back.
        return self._read(reversed(ids), vectors, payload)

    def scroll(self, where=(), *, vectors=(), payload=True, batch=512, start=None):
        ids = [id for id in self._matching(where) if start is None or _order(id) >= _order(start)]
        for first in range(0, len(ids), batch):
            yield self._read(ids[first : first + batch], vectors, payload)

    def search(self, vector, queries, limit, where=(), *, with_vector=True, breadth=SEARCH_BREADTH):
        candidates = self._read(self._matching(where), [vector], False)
        distance = DISTANCES[self._spec(vector).distance]
        results = []
        for query in queries:
            rows = np.argsort(distance(candidates.vectors[vector], query), kind="stable")[:limit]
            nearest = [candidates.ids[row] for row in rows]
            results.append(self._read(nearest, [vector] if with_vector else [], False))
        return results

    def _spec(self, name):
        if name not in self._own.specs:
            raise StoreError(f"There is no vector {name!r}.")
        return self._own.specs[name]

    def _checked(self, name, ids, vectors):
        if vectors.shape != (len(ids), self._spec(name).dim) or not np.isfinite(vectors).all():
            raise StoreError(f"The vectors for {name!r} are not finite, or do not fit.")
        return vectors.astype(np.float32)

    def _matching(self, where):
        points = list(self._own.points.items())
        return sorted((id for id, point in points if all(_passes(point, each) for each in where)), key=_order)

    def _read(self, ids, vectors, payload):
        stored = self._own.points
        found = {id: stored[id] for id in ids if id in stored and set(vectors) <= stored[id].vectors.keys()}
        arrays = {}
        for name in vectors:
            rows = [point.vectors[name] for point in found.values()]
            arrays[name] = np.array(rows, np.float32).reshape(len(rows), self._spec(name).dim)
        payloads = [_through_json(point.payload) for point in found.values()] if payload else []
        return Points(list(found), payloads, arrays)


def _through_json(payload):
    return json.loads(json.dumps(payload, allow_nan=False))


def _order(id):
    return isinstance(id, str), id


def _passes(point, condition):
    match condition:
        case OneOf(path, values):
            return any(item in values for item in _items(point.payload, path))
        case Between(path):
            return any(_is_within(item, condition) for item in _items(point.payload, path))
        case HasVector(name):
            return name in point.vectors
        case AnyOf(conditions):
            return any(_passes(point, each) for each in conditions)
        case Not(inner):
            return not _passes(point, inner)
    raise StoreError("This store has no filters of its own.")


def _items(value, path):
    if isinstance(value, list):
        return [item for each in value for item in _items(each, path[1:] if path[:1] == (EACH,) else path)]
    if not path:
        return [value]
    return _items(value[path[0]], path[1:]) if isinstance(value, dict) and path[0] in value else []


def _is_within(item, between):
    bounds = {test: bound for name, test in BOUNDS.items() if (bound := getattr(between, name)) is not None}
    try:
        return all(test(_comparable(item), _comparable(bound)) for test, bound in bounds.items())
    except (TypeError, ValueError):  # it is of another kind
        return False


def _comparable(value):
    if not isinstance(value, str):
        return value
    time = datetime.fromisoformat(value)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
