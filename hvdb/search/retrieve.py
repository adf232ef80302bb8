"""Finding each query's best points in a space, with their exact scores."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import StoreError
from hvdb.filters import Filter, HasVector, Not
from hvdb.geometry.manifolds import Ball
from hvdb.notions.notion import Notion
from hvdb.notions.space import Space
from hvdb.notions.stored import StoredNotions
from hvdb.ports import SEARCH_BREADTH, PointId, Points, Store
from hvdb.progress import log
from hvdb.search.ranking import Ranking
from hvdb.storage.base import Repository

MAX_CANDIDATES = 50_000
_FIRST_CANDIDATES = 200
_FIRST_IN_A_BALL = 800  # where points lie at mixed depths, the Euclidean order is a rough one
# A widening search stops once the best points all came from the first part of what it fetched.
_MARGIN = 3
# For a short first page, only the first so many of a shortlist for re-ranking must meet that margin.
_GUARDED = 24
# A point with a short projection comes late by inner product, so a large collection starts wider.
_FIRST_SHARE = 0.03
_FIRST_SHARE_OF_MUCH = 0.008  # where the space keeps much of each embedding
# A graph serves these searches badly: their probes lie far from every point, or near a ball's edge.
_WIDE_BREADTH = 2048
_SLOW_SCAN = 100_000
_SPARE = 16  # a store rounds its scores, so it keeps this many more candidates than are wanted


@dataclass(frozen=True)
class _Approximation:
    """An order that the store can search, which is near the one that is wanted."""

    probes: dict[str, Array]  # for each vector that is searched, what stands for the queries there
    read_vectors: list[str]
    to_space: Callable[..., Array]  # from the values of each of `read_vectors`
    first_limit: int = 0
    breadth: int = _WIDE_BREADTH
    # Has a store choose a query's best so many candidates, where it can work out their true order.
    choose: Callable[[Store, list[PointId], Array, int], list[PointId] | None] | None = None


@dataclass(frozen=True)
class Retriever:
    repository: Repository
    space: Space
    where: Filter
    shown: int  # how many hits lie up to the end of the page

    def nearest(self, queries: Array, depth: int) -> list[Ranking]:
        if not self.space.notions:
            return self._by_vector(self.repository.record.vector, queries, depth)
        notions = [notion for notion, _ in self.space.notions]
        can_blend = len(notions) == 1 or self.repository.is_sole_writer
        if not (can_blend and all(notion.indexed for notion in notions)):
            return self._unindexed(queries, depth)
        # A refit replaces the vector's values under the same name, perhaps during this very search.
        try:
            is_blend = len(notions) > 1
            rankings = (
                self._blended(queries, depth) if is_blend else self._indexed(notions[0], queries, depth)
            )
        except StoreError:
            if all(map(self._is_still_stored, notions)):
                raise
        else:
            if all(map(self._is_still_stored, notions)):
                return rankings
        return self._unindexed(queries, depth)

    def _is_still_stored(self, notion: Notion) -> bool:
        return StoredNotions(self.repository).find(notion.name) is notion

    def _blended(self, queries: Array, depth: int) -> list[Ranking]:
        """Fetch from each notion's index, and score by all."""
        vectors = [str(notion.vector) for notion, _ in self.space.notions]

        def to_space(*pieces: Array) -> Array:
            if [piece.shape[1] for piece in pieces] != [notion.dim for notion, _ in self.space.notions]:
                raise StoreError("The stored vectors changed their width during the search.")
            return self.space.normalise(np.hstack(pieces))

        def choose(store: Store, ids: list[PointId], query: Array, count: int) -> list[PointId] | None:
            weights = [weight for _, weight in self.space.notions]
            terms = list(zip(vectors, self.space.pieces(query), weights, strict=True))
            return store.best_by_sum(ids, terms, count)

        probes = dict(zip(vectors, self.space.pieces(queries), strict=True))
        order = _Approximation(probes, vectors, to_space, breadth=SEARCH_BREADTH, choose=choose)
        return self._widen(order, queries, depth)

    def _indexed(self, notion: Notion, queries: Array, depth: int) -> list[Ranking]:
        assert notion.vector
        if self.repository.is_sole_writer:
            return self._by_vector(notion.vector, queries, depth)
        # The owner's application knows nothing of the notion's vector. It adds points without one, and may
        # change the embedding under one.
        stale = _Approximation({notion.vector: queries}, [self.repository.record.vector], self._from_model)
        having = self._widen(stale, queries, depth)
        lacking = replace(self, where=[*self.where, Not(HasVector(notion.vector))])._unindexed(queries, depth)
        return [self._merge(*each, depth) for each in zip(queries, having, lacking, strict=True)]

    def _by_vector(self, vector: str, queries: Array, depth: int) -> list[Ranking]:
        """Search a stored vector that is the space's own."""
        if not self.space.geometry.store_ranks_exactly:
            return self._in_ball(vector, queries, depth)
        found = self.repository.store.search(vector, queries, depth, self.where)
        return [self._rank_stored(*each, vector, depth) for each in zip(queries, found, strict=True)]

    def _in_ball(self, vector: str, queries: Array, depth: int) -> list[Ranking]:
        """The store's Euclidean order is only near the true one."""
        geometry = self.space.geometry

        def choose(store: Store, ids: list[PointId], query: Array, count: int) -> list[PointId] | None:
            if not isinstance(geometry, Ball):  # a tree's score takes the vector apart, which no store can
                return None
            return store.best_in_ball(ids, vector, query, geometry.curvature, count)

        order = _Approximation(
            {vector: queries}, [vector], geometry.normalise, _FIRST_IN_A_BALL, choose=choose
        )
        return self._widen(order, queries, depth)

    def _unindexed(self, queries: Array, depth: int) -> list[Ranking]:
        count = self.repository.store.estimate_count(self.where)
        is_tree = any(notion.tree for notion, _ in self.space.notions)
        if not (self.space.geometry.has_directions or is_tree):  # then no inner product finds the neighbours
            if count > _SLOW_SCAN:
                log.warning("Reading all %d points, as %r has no index yet.", count, self.space.title)
            return self._scan(queries, depth)
        vector, probes = self.repository.record.vector, self.space.back_project(queries)
        keeps_much = all(each.head or 2 * each.dim > len(each.matrix) for each, _ in self.space.notions)
        share = _FIRST_SHARE_OF_MUCH if keeps_much else _FIRST_SHARE
        first_limit = min(int(share * count), MAX_CANDIDATES)
        return self._widen(
            _Approximation({vector: probes}, [vector], self._from_model, first_limit), queries, depth
        )

    def _widen(self, order: _Approximation, queries: Array, depth: int) -> list[Ranking]:
        """Fetch ever more candidates in an approximate order, until the exact top stops changing."""
        seen: dict[PointId, Array] = {}
        rankings: dict[int, Ranking] = {}
        unsettled = list(range(len(queries)))
        guarded = depth if self.shown > _GUARDED else min(depth, _GUARDED)
        limit = max(order.first_limit, _FIRST_CANDIDATES, (_MARGIN + 1) * guarded, depth)
        while unsettled:
            found = [
                self.repository.store.search(
                    vector, probes[unsettled], limit, self.where, with_vector=False, breadth=order.breadth
                )
                for vector, probes in order.probes.items()
            ]
            worth_reading: set[PointId] = set()
            for number, *lists in zip(unsettled, *found, strict=True):
                worth_reading.update(self._worth_reading(order, queries[number], lists, depth))
            seen |= self._read(order, worth_reading - seen.keys())
            needed_limits = {}
            for number, *lists in zip(unsettled, *found, strict=True):
                query = queries[number]
                position_of = _earliest_positions([each.ids for each in lists], seen)
                candidates = self._rows(np.array([seen[id] for id in position_of]), query)
                rankings[number] = self._rank(query, list(position_of), candidates, depth)
                watched = [*rankings[number].ids[:guarded], *_repeated(rankings[number])]
                deepest = max((position_of[id] for id in watched), default=0)
                has_more = max(map(len, lists)) > 0.9 * limit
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

    def _worth_reading(
        self, order: _Approximation, query: Array, lists: list[Points], depth: int
    ) -> list[PointId]:
        """Of a query's candidates, those whose vectors have to be fetched."""
        ids, store = list({id for each in lists for id in each.ids}), self.repository.store
        count = depth + _SPARE
        if order.choose and len(ids) > 2 * count:
            return order.choose(store, ids, query, count) or ids
        return ids

    def _read(self, order: _Approximation, ids: set[PointId]) -> dict[PointId, Array]:
        points_by_id: dict[PointId, Array] = {}
        for batch in chunked(ids, 1024):
            if points := self.repository.store.retrieve(batch, vectors=order.read_vectors, payload=False):
                in_space = order.to_space(*(points.vectors[name] for name in order.read_vectors))
                points_by_id.update(zip(points.ids, in_space, strict=True))
        return points_by_id

    def _scan(self, queries: Array, depth: int) -> list[Ranking]:
        rankings = [self._rank(query, [], queries[:0], depth) for query in queries]
        for ids, _, embeddings in self.repository.stream(self.where):
            batch = Ranking(ids, self._projected(embeddings), np.empty(0))
            rankings = [
                self._merge(query, best, batch, depth) for query, best in zip(queries, rankings, strict=True)
            ]
        return rankings

    def _from_model(self, stored: Array) -> Array:
        return self._projected(self.repository.geometry.normalise(stored))

    def _projected(self, embeddings: Array) -> Array:
        """In float32, a row's place in its batch would decide its last digit, and so the order of ties."""
        return self.space.embed(embeddings.astype(np.float64)).astype(np.float32)

    def _rank(self, query: Array, ids: list[PointId], points: Array, depth: int) -> Ranking:
        """Ties go by id, so that the result does not depend on the order that the store gave."""
        scores = self.space.scores(query, points)
        order = np.lexsort((np.array(list(map(str, ids))), -scores))
        return Ranking(ids, points, scores).take(order[:depth])

    def _rank_stored(self, query: Array, found: Points, vector: str, depth: int) -> Ranking:
        points = self.space.geometry.normalise(self._rows(found.vectors[vector], query))
        return self._rank(query, found.ids, points, depth)

    def _merge(self, query: Array, first: Ranking, second: Ranking, depth: int) -> Ranking:
        return self._rank(query, first.ids + second.ids, np.concatenate([first.points, second.points]), depth)

    @staticmethod
    def _rows(vectors: Array, query: Array) -> Array:
        """The vectors as rows of the query's width, even if there are none."""
        if vectors.size and vectors.shape[1] != len(query):
            raise StoreError("The stored vectors changed their width during the search.")
        return vectors.reshape(-1, len(query))


def _repeated(ranking: Ranking) -> list[PointId]:
    """The points that equal the one before. A tie has to be fetched whole, or each page would see another."""
    is_repeat = (ranking.points[1:] == ranking.points[:-1]).all(axis=1)
    return [ranking.ids[row + 1] for row in np.flatnonzero(is_repeat)]


def _earliest_positions(lists: list[list[PointId]], known: Container[PointId]) -> dict[PointId, int]:
    positions: dict[PointId, int] = {}
    for ids in lists:
        for position, id in enumerate(ids):
            if id in known and position < positions.get(id, len(ids)):
                positions[id] = position
    return positions
