"""Finding each query's best points in a space, with their exact scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import StoreError
from hvdb.filters import Filter, HasVector, Not
from hvdb.notions.notion import Notion
from hvdb.notions.space import Space
from hvdb.notions.stored import StoredNotions
from hvdb.ports import PointId
from hvdb.progress import log
from hvdb.repository.base import Repository
from hvdb.search.ranking import Ranking

MAX_CANDIDATES = 50_000
_FIRST_CANDIDATES = 200
# A widening search stops once the best points all came from the first part of what it fetched.
_MARGIN = 3
# A point with a short projection comes late by inner product, so a large collection starts wider.
_FIRST_SHARE = 0.03
# A graph serves these searches badly: their probes lie far from every point, or near a ball's edge.
_WIDE_BREADTH = 2048
_SLOW_SCAN = 100_000


@dataclass(frozen=True)
class _Approximation:
    """An order that the store can search, which is near the one that is wanted."""

    searched_vector: str
    probes: Array  # what is searched for, in place of the queries
    read_vector: str
    to_space: Callable[[Array], Array]  # from the values of `read_vector`
    first_limit: int = 0


@dataclass(frozen=True)
class Retriever:
    repository: Repository
    space: Space
    where: Filter

    def nearest(self, queries: Array, depth: int) -> list[Ranking]:
        if not self.space.notions:
            return self._by_vector(self.repository.record.vector, queries, depth)
        notion = self.space.indexed_notion
        if not notion:
            return self._unindexed(queries, depth)
        # A refit replaces the vector's values under the same name, perhaps during this very search.
        try:
            rankings = self._indexed(notion, queries, depth)
        except StoreError:
            if self._is_still_stored(notion):
                raise
        else:
            if self._is_still_stored(notion):
                return rankings
        return self._unindexed(queries, depth)

    def _is_still_stored(self, notion: Notion) -> bool:
        return StoredNotions(self.repository).find(notion.name) is notion

    def _indexed(self, notion: Notion, queries: Array, depth: int) -> list[Ranking]:
        assert notion.vector
        if self.repository.is_sole_writer:
            return self._by_vector(notion.vector, queries, depth)
        # The owner's application knows nothing of the notion's vector. It adds points without one, and may
        # change the embedding under one.
        stale = _Approximation(notion.vector, queries, self.repository.record.vector, self._from_model)
        having = self._widen(stale, queries, depth)
        lacking = replace(self, where=[*self.where, Not(HasVector(notion.vector))])._unindexed(queries, depth)
        return [self._merge(*each, depth) for each in zip(queries, having, lacking, strict=True)]

    def _by_vector(self, vector: str, queries: Array, depth: int) -> list[Ranking]:
        """Search a stored vector that is the space's own."""
        geometry = self.space.geometry
        if not geometry.store_ranks_exactly:
            return self._widen(_Approximation(vector, queries, vector, geometry.normalise), queries, depth)
        found = self.repository.store.search(vector, queries, depth, self.where)
        return [
            self._rank(query, each.ids, geometry.normalise(self._rows(each.vectors[vector], query)), depth)
            for query, each in zip(queries, found, strict=True)
        ]

    def _unindexed(self, queries: Array, depth: int) -> list[Ranking]:
        count = self.repository.store.count(self.where)
        if not self.space.geometry.has_directions:  # then no inner product finds the neighbours
            if count > _SLOW_SCAN:
                log.warning("Reading all %d points, as %r has no index yet.", count, self.space.title)
            return self._scan(queries, depth)
        vector, probes = self.repository.record.vector, self.space.back_project(queries)
        first_limit = min(int(_FIRST_SHARE * count), MAX_CANDIDATES)
        return self._widen(
            _Approximation(vector, probes, vector, self._from_model, first_limit), queries, depth
        )

    def _widen(self, order: _Approximation, queries: Array, depth: int) -> list[Ranking]:
        """Fetch ever more candidates in an approximate order, until the exact top stops changing."""
        seen: dict[PointId, Array] = {}
        rankings: dict[int, Ranking] = {}
        unsettled = list(range(len(queries)))
        limit = max(order.first_limit, _FIRST_CANDIDATES, (_MARGIN + 1) * depth)
        while unsettled:
            found = self.repository.store.search(
                order.searched_vector,
                order.probes[unsettled],
                limit,
                self.where,
                with_vector=False,
                breadth=_WIDE_BREADTH,
            )
            seen |= self._read(order, {id for each in found for id in each.ids if id not in seen})
            needed_limits = {}
            for number, each in zip(unsettled, found, strict=True):
                query = queries[number]
                position_of = {id: position for position, id in enumerate(each.ids) if id in seen}
                candidates = self._rows(np.array([seen[id] for id in position_of]), query)
                rankings[number] = self._rank(query, list(position_of), candidates, depth)
                deepest = max((position_of[id] for id in rankings[number].ids), default=0)
                has_more = len(each) > 0.9 * limit
                if has_more and _MARGIN * deepest > limit:
                    needed_limits[number] = _MARGIN * deepest
            if needed_limits and limit >= MAX_CANDIDATES:
                log.warning(
                    "The search stopped at %d candidates, and may miss some. An index would not.", limit
                )
                break
            unsettled = list(needed_limits)
            limit = min(max([2 * limit, *needed_limits.values()]), MAX_CANDIDATES)
        return [rankings[number] for number in range(len(queries))]

    def _read(self, order: _Approximation, ids: set[PointId]) -> dict[PointId, Array]:
        points_by_id: dict[PointId, Array] = {}
        for batch in chunked(ids, 1024):
            if points := self.repository.store.retrieve(batch, vectors=[order.read_vector], payload=False):
                in_space = order.to_space(points.vectors[order.read_vector])
                points_by_id.update(zip(points.ids, in_space, strict=True))
        return points_by_id

    def _scan(self, queries: Array, depth: int) -> list[Ranking]:
        rankings = [self._rank(query, [], queries[:0], depth) for query in queries]
        for ids, _, embeddings in self.repository.stream(self.where):
            batch = Ranking(ids, self.space.embed(embeddings), np.empty(0))
            rankings = [
                self._merge(query, best, batch, depth) for query, best in zip(queries, rankings, strict=True)
            ]
        return rankings

    def _from_model(self, stored: Array) -> Array:
        return self.space.embed(self.repository.geometry.normalise(stored))

    def _rank(self, query: Array, ids: list[PointId], points: Array, depth: int) -> Ranking:
        """Ties go by id, so that the result does not depend on the order that the store gave."""
        scores = self.space.scores(query, points)
        order = np.lexsort((np.array(list(map(str, ids))), -scores))
        return Ranking(ids, points, scores).take(order[:depth])

    def _merge(self, query: Array, first: Ranking, second: Ranking, depth: int) -> Ranking:
        return self._rank(query, first.ids + second.ids, np.concatenate([first.points, second.points]), depth)

    @staticmethod
    def _rows(vectors: Array, query: Array) -> Array:
        """The vectors as rows of the query's width, even if there are none."""
        if vectors.size and vectors.shape[1] != len(query):
            raise StoreError("The stored vectors changed their width during the search.")
        return vectors.reshape(-1, len(query))
