"""Finding each query's best points in a space, with their exact scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array, batched, unit
from hvdb.errors import InputError
from hvdb.filters import Filter, HasVector, Not
from hvdb.notions.space import Space
from hvdb.ports import PointId
from hvdb.progress import log
from hvdb.repository.backend import Backend, embeddings
from hvdb.schema.record import Record

MAX_CANDIDATES = 50_000
_FIRST_CANDIDATES = 200
# A widening search stops once the best points all came from the first part of what it fetched.
_MARGIN = 3
# A point with a short projection comes late by inner product, so a large collection starts wider.
_FIRST_SHARE = 0.03
# A graph serves these searches badly: their probes lie far from every point, or near a ball's edge.
_WIDE_BREADTH = 2048


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    ids: list[PointId]
    points: Array
    scores: Array

    def take(self, rows: Sequence[int] | Array) -> "Ranking":
        rows = np.asarray(rows, int)
        return Ranking([self.ids[row] for row in rows], self.points[rows], self.scores[rows])


@dataclass(frozen=True)
class Retriever:
    backend: Backend
    record: Record
    space: Space
    where: Filter

    def nearest(self, queries: Array, depth: int) -> list[Ranking]:
        record, space = self.record, self.space
        if not space.parts:
            return self._by_vector(record.vector, queries, depth, self.where)
        notion = space.parts[0][0]
        if len(space.parts) > 1 or not (notion.indexed and notion.vector):
            if space.curvature:
                raise InputError(
                    f"{notion.name!r} is hyperbolic, "
                    "and no inner product finds its neighbours without an index. "
                    f"Run `hvdb notion index {notion.name}`."
                )
            return self._unindexed(queries, depth, self.where)
        rankings = self._by_vector(notion.vector, queries, depth, self.where)
        if not record.adoption:
            return rankings
        # The owner's application adds and replaces points, and knows nothing of the notion's vector.
        lacking = [*self.where, Not(HasVector(notion.vector))]
        others = (
            self._scan(queries, depth, lacking)
            if space.curvature
            else self._unindexed(queries, depth, lacking)
        )
        return [self._merge(*each, depth) for each in zip(queries, rankings, others, strict=True)]

    def _by_vector(self, vector: str, queries: Array, depth: int, where: Filter) -> list[Ranking]:
        """Search a stored vector that is the space's own."""
        is_projection = vector != self.record.vector
        if self.record.adoption and is_projection:  # the owner may have changed the embedding under it
            return self._widen(vector, queries, queries, depth, where, self.record.vector, self._from_model)
        if self.space.curvature:  # the Euclidean order is only near the hyperbolic one
            return self._widen(vector, queries, queries, depth, where, vector, np.asarray)
        found = self.backend.store.search(vector, queries, depth, where)
        return [
            self._rank(query, each.ids, unit(each.vectors[vector].reshape(-1, len(query))), depth)
            for query, each in zip(queries, found, strict=True)
        ]

    def _unindexed(self, queries: Array, depth: int, where: Filter) -> list[Ranking]:
        vector, probes = self.record.vector, self.space.back_project(queries)
        first = min(int(_FIRST_SHARE * self.backend.store.count(where)), MAX_CANDIDATES)
        return self._widen(vector, probes, queries, depth, where, vector, self._from_model, first)

    def _widen(
        self,
        searched: str,
        probes: Array,
        queries: Array,
        depth: int,
        where: Filter,
        read: str,
        to_space: Callable[[Array], Array],
        first: int = 0,
    ) -> list[Ranking]:
        """Fetch ever more candidates in an approximate order, until the exact top stops changing."""
        store = self.backend.store
        seen: dict[PointId, Array] = {}
        rankings: dict[int, Ranking] = {}
        unsettled, limit = list(range(len(queries))), max(first, _FIRST_CANDIDATES, (_MARGIN + 1) * depth)
        while unsettled:
            found = store.search(
                searched, probes[unsettled], limit, where, with_vector=False, breadth=_WIDE_BREADTH
            )
            for batch in batched({id for each in found for id in each.ids if id not in seen}, 1024):
                if points := store.retrieve(batch, vectors=[read], payload=False):
                    seen.update(zip(points.ids, to_space(points.vectors[read]), strict=True))
            needed = {}
            for number, each in zip(unsettled, found, strict=True):
                place = {id: position for position, id in enumerate(each.ids) if id in seen}
                candidates = np.array([seen[id] for id in place]).reshape(-1, queries.shape[1])
                rankings[number] = self._rank(queries[number], list(place), candidates, depth)
                deepest = max((place[id] for id in rankings[number].ids), default=0)
                if len(each) > 0.9 * limit and _MARGIN * deepest > limit:
                    needed[number] = _MARGIN * deepest
            if needed and limit >= MAX_CANDIDATES:
                log.warning(
                    "The search stopped at %d candidates, and may miss some. An index would not.", limit
                )
                break
            unsettled, limit = list(needed), min(max([2 * limit, *needed.values()]), MAX_CANDIDATES)
        return [rankings[number] for number in range(len(queries))]

    def _scan(self, queries: Array, depth: int, where: Filter) -> list[Ranking]:
        rankings = [self._rank(query, [], queries[:0], depth) for query in queries]
        for ids, _, vectors in self.backend.stream(self.record, where):
            batch = Ranking(ids, self.space.embed(vectors), np.empty(0))
            rankings = [
                self._merge(query, best, batch, depth) for query, best in zip(queries, rankings, strict=True)
            ]
        return rankings

    def _from_model(self, stored: Array) -> Array:
        return self.space.embed(embeddings(self.record, stored))

    def _rank(self, query: Array, ids: list[PointId], points: Array, depth: int) -> Ranking:
        scores = self.space.scores(query, points)
        return Ranking(ids, points, scores).take(np.argsort(-scores, kind="stable")[:depth])

    def _merge(self, query: Array, first: Ranking, second: Ranking, depth: int) -> Ranking:
        return self._rank(query, first.ids + second.ids, np.concatenate([first.points, second.points]), depth)
