"""A store in memory, at released://NAME, written from the `hvdb.ports` of 0.1.0.

It has that protocol's methods and arguments and no others, so a call that is newer fails by itself.
"""

import hashlib
import json
import threading
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from functools import wraps

import numpy as np
from released_checks import require, require_only
from released_filters import compile_filter, require_path

from hvdb.errors import StoreError
from hvdb.ports import SEARCH_BREADTH, Points

DISTANCES = {
    "cosine": lambda stored, query: -(stored @ query) / np.linalg.norm(stored, axis=1).clip(1e-12),
    "dot": lambda stored, query: -(stored @ query),
    "euclid": lambda stored, query: np.linalg.norm(stored - query, axis=1),
    "manhattan": lambda stored, query: np.abs(stored - query).sum(axis=1),
}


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
_LOCK = threading.RLock()


def _locked(method):
    @wraps(method)
    def run(*arguments, **keywords):
        with _LOCK:
            return method(*arguments, **keywords)

    return run


def _through_json(payload):
    require(isinstance(payload, dict), payload)
    return json.loads(json.dumps(payload, allow_nan=False))


def _require_spec(spec):
    require_only(spec, "dim", "distance")
    require(spec.distance in DISTANCES, spec)


def _require_ids(ids):
    for id in ids:
        require(type(id) is int or (type(id) is str and str(uuid.UUID(id)) == id), id)


def _order(id):
    return isinstance(id, str), id


class MemoryStore:
    def __init__(self, db, collection, connection):
        require_only(connection, "api_key", "grpc_port", "timeout", "batch_size", "ca_file")
        self.location, CONNECTIONS[db] = db, connection
        self._database = _DATABASES[db]
        self._own = self._database[collection]

    def close(self):
        pass

    def exclusive(self):
        return _LOCK

    @_locked
    def collections(self):
        return sorted(name for name, contents in self._database.items() if contents.documents)

    @_locked
    def create(self, vectors, layout, documents):
        require_only(layout, "shards", "replicas", "on_disk", "quantization")
        require(layout.quantization in (None, "scalar", "binary"), layout)
        for spec in vectors.values():
            _require_spec(spec)
        if any(self._own.documents.get(name, data) != data for name, data in documents.items()):
            return
        for name, data in documents.items():
            self.write_document(name, data)
        self._own.specs = self._own.specs or dict(vectors)

    @_locked
    def drop(self, *, keep_points=False):
        self._own.documents.clear()
        if not keep_points:
            self._own.specs.clear()
            self._own.points.clear()

    @_locked
    def documents(self):
        return {name: hashlib.sha256(data).hexdigest() for name, data in self._own.documents.items()}

    @_locked
    def read_document(self, name):
        return self._own.documents.get(name)

    @_locked
    def write_document(self, name, data, *, replace=True):
        require(isinstance(name, str) and isinstance(data, bytes), name)
        if name in self._own.documents and not replace:
            return False
        self._own.documents[name] = data
        return True

    @_locked
    def delete_document(self, name):
        self._own.documents.pop(name, None)

    @_locked
    def vectors(self):
        return dict(self._own.specs)

    @_locked
    def add_vector(self, name, spec):
        _require_spec(spec)
        self._own.specs.setdefault(name, spec)

    def why_no_new_vectors(self):
        return None

    @_locked
    def drop_vector(self, name):
        self._own.specs.pop(name, None)
        for point in self._own.points.values():
            point.vectors.pop(name, None)

    def index_field(self, path, kind):
        require_path(path)
        require(kind in ("text", "integer", "float", "bool", "date"), kind)

    def optimize(self, *, even_if_small=False):
        pass

    @_locked
    def upsert(self, points):
        require_only(points, "ids", "payloads", "vectors")
        _require_ids(points.ids)
        arrays = {name: self._checked(name, points.ids, each) for name, each in points.vectors.items()}
        for row, (id, payload) in enumerate(zip(points.ids, points.payloads, strict=True)):
            vectors = {name: array[row] for name, array in arrays.items()}
            self._own.points[id] = Point(_through_json(payload), vectors)

    @_locked
    def fill_vectors(self, name, ids, vectors):
        for id, vector in zip(ids, self._checked(name, ids, vectors), strict=True):
            if id in self._own.points:
                self._own.points[id].vectors.setdefault(name, vector)

    @_locked
    def set_payloads(self, ids, payloads):
        for id, payload in zip(ids, payloads, strict=True):
            if id in self._own.points:
                self._own.points[id].payload = _through_json(payload)

    @_locked
    def delete(self, ids):
        _require_ids(ids)
        for id in ids:
            self._own.points.pop(id, None)

    def count(self, where=()):
        return len(self._matching(where))

    @_locked
    def retrieve(self, ids, *, vectors=(), payload=True):
        _require_ids(ids)
        # The protocol promises no order, so the core must not count on getting its own back.
        return self._read(reversed(dict.fromkeys(ids)), vectors, payload)

    def scroll(self, where=(), *, vectors=(), payload=True, batch=512, start=None):
        ids = [id for id in self._matching(where) if start is None or _order(id) >= _order(start)]
        for first in range(0, len(ids), batch):
            yield self._read(ids[first : first + batch], vectors, payload)

    @_locked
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
        require(vectors.shape == (len(ids), self._spec(name).dim), vectors.shape)
        return vectors.astype(np.float32)

    @_locked
    def _matching(self, where):
        matches = compile_filter(where)
        return sorted((id for id, point in self._own.points.items() if matches(point)), key=_order)

    @_locked
    def _read(self, ids, vectors, payload):
        require(isinstance(payload, bool), payload)
        stored = self._own.points
        found = {id: stored[id] for id in ids if id in stored and set(vectors) <= stored[id].vectors.keys()}
        arrays = {}
        for name in vectors:
            rows = [point.vectors[name] for point in found.values()]
            arrays[name] = np.array(rows, np.float32).reshape(len(rows), self._spec(name).dim)
        payloads = [_through_json(point.payload) for point in found.values()] if payload else []
        return Points(list(found), payloads, arrays)
