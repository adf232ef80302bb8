"""Finding exact and near duplicates: neighbours from the index, confirmed by their pixels."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from more_itertools import chunked

from hvdb import progress
from hvdb.arrays import Array, unit
from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.media.sketch import SKETCH_VALUES, sketch_values
from hvdb.ports import Payload, PointId
from hvdb.repository.base import Repository
from hvdb.schema.hit import Hit
from hvdb.schema.payload import OWN

THRESHOLD = 0.7
THRESHOLD_WITHOUT_PIXELS = 0.97
TOLERANCE = 2.5
MAX_POINTS = 2_000_000
_NEIGHBOURS = 8  # a larger group is joined link by link
_BREADTH = 32  # a duplicate is the easiest kind of neighbour to find


@dataclass(frozen=True)
class DuplicateGroup:
    exact: bool  # all byte-identical
    members: list[Hit]  # largest first; a score is the cosine to the first


def find_duplicates(
    repository: Repository, where: Filter, threshold: float | None, tolerance: float | None
) -> list[DuplicateGroup]:
    tolerance = TOLERANCE if tolerance is None else tolerance
    if not (0 < (THRESHOLD if threshold is None else threshold) <= 1 and tolerance >= 0):
        raise InputError("The threshold is a cosine above 0 and up to 1, and the tolerance is 0 or more.")
    if (count := repository.store.count(where)) > MAX_POINTS:
        raise InputError(
            f"There are {count:,} points, and the limit is {MAX_POINTS:,}. Narrow them with --where."
        )
    if not count:
        return []
    repository.store.optimize(even_if_small=True)
    ids, hashes, vectors, sketches = _read(repository, where)
    row_of = {id: row for row, id in enumerate(ids)}
    first_with_hash: dict[str, int] = {}
    links = [(row, first_with_hash.setdefault(each, row)) for row, each in enumerate(hashes) if each]
    with progress.task("Comparing", len(ids)) as advance:
        for rows in chunked(range(len(ids)), 256):
            queries = vectors[rows].astype(np.float32)
            found = repository.store.search(
                repository.record.vector, queries, _NEIGHBOURS + 1, where, with_vector=False, breadth=_BREADTH
            )
            pairs = [
                (row, row_of[id])
                for row, near in zip(rows, found, strict=True)
                for id in near.ids
                if id in row_of
            ]
            a, b = np.array(pairs, int).reshape(-1, 2).T
            difference = np.sqrt(np.square(sketches[a].astype(np.float32) - sketches[b]).mean(axis=1))
            needed = threshold or np.where(np.isnan(difference), THRESHOLD_WITHOUT_PIXELS, THRESHOLD)
            is_duplicate = (
                (_cosines(vectors[a], vectors[b]) >= needed - 1e-6) & ~(difference > tolerance) & (a != b)
            )
            links += zip(a[is_duplicate].tolist(), b[is_duplicate].tolist(), strict=True)
            advance(len(rows))
    components = _components(len(ids), links)
    hits = repository.hits([ids[row] for rows in components for row in rows])
    groups = []
    for rows in components:
        rows = sorted((row for row in rows if ids[row] in hits), key=lambda row: _size_order(hits[ids[row]]))
        cosines = _cosines(vectors[rows[:1]], vectors[rows]).clip(max=1).tolist() if rows else []
        members = [hits[ids[row]].scored(cosine) for row, cosine in zip(rows, cosines, strict=True)]
        if len(members) > 1:
            groups.append(
                DuplicateGroup(all(hashes[row] and hashes[row] == hashes[rows[0]] for row in rows), members)
            )
    return sorted(groups, key=lambda group: (-len(group.members), str(group.members[0].id)))


def _read(repository: Repository, where: Filter) -> tuple[list[PointId], list[str | None], Array, Array]:
    """A point with no sketch of its pixels gets one of NaN."""
    ids, hashes, vectors, sketches = [], [], [], []
    unknown = np.full(SKETCH_VALUES, np.nan)
    for batch, payloads, embeddings in repository.stream(where, payload=True):
        owns: list[Payload] = [payload.get(OWN, {}) for payload in payloads]
        ids += batch
        hashes += [own.get("hash") for own in owns]
        vectors.append(embeddings.astype(np.float16))
        sketches.append(
            np.array(
                [sketch_values(own["sketch"]) if "sketch" in own else unknown for own in owns], np.float16
            )
        )
    return ids, hashes, np.concatenate(vectors), np.concatenate(sketches)


def _cosines(first: Array, second: Array) -> Array:
    cosines: Array = (unit(first.astype(np.float32)) * unit(second.astype(np.float32))).sum(axis=1)
    return cosines


def _size_order(hit: Hit) -> tuple[int, int, str]:
    own = hit.payload.get(OWN, {})
    return -own.get("width", 0) * own.get("height", 0), -own.get("size", 0), str(hit.id)


def _components(count: int, links: list[tuple[int, int]]) -> list[list[int]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(
        (np.ones(len(links)), tuple(np.array(links, int).reshape(-1, 2).T)), shape=(count, count)
    )
    members = defaultdict(list)
    for row, component in enumerate(connected_components(graph, directed=False)[1].tolist()):
        members[component].append(row)
    return [rows for rows in members.values() if len(rows) > 1]
