"""Every asset's nearest others, by matrix products in memory, in the order that a search gives."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from more_itertools import chunked
from threadpoolctl import threadpool_limits

from hvdb.analysis.vector_matrix import Column, VectorMatrix
from hvdb.arrays import Array, first_equal_rows
from hvdb.catalogue.writing import Heading, write_table
from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.filters import Filter
from hvdb.geometry.rerank import SHORTLIST, default_reranker, rerank
from hvdb.geometry.variety import varied
from hvdb.notions.build_space import make_space
from hvdb.notions.space import Space
from hvdb.parallel import in_parallel, usable_cores
from hvdb.ports import PointId
from hvdb.progress import log, task
from hvdb.search.fields import Value
from hvdb.search.plan import reranks
from hvdb.search.relations import Relations
from hvdb.search.request import SearchRequest
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel
from hvdb.where import NARROW, Where, make_filter

MAX_POINTS = 1_000_000

_SCORES_AT_ONCE = 1 << 23  # on each thread
_GROUP = 16  # so many points are passed over by looking at the best of their scores
_NO_POINTS = np.empty(0, int)


class Neighbour(NamedTuple):
    """One pair of assets.

    Attributes:
        id: The key of the asset.
        neighbour: The key of one that is near it.
        rank: 1 for the nearest.
        score: As a search from the asset would give it, to six decimals.
    """

    id: str | int
    neighbour: str | int
    rank: int
    score: float


class _Pairs(NamedTuple):
    """For a block of queries: a row for each pair of a query's number in the block and a point."""

    queries: Array
    points: Array
    scores: Array

    def take(self, rows: Array) -> "_Pairs":
        return _Pairs(self.queries[rows], self.points[rows], self.scores[rows])

    def ranks(self) -> Array:
        """From 0 within each query, once they are in order."""
        ranks: Array = np.arange(len(self.queries)) - np.searchsorted(self.queries, self.queries)
        return ranks


def find_neighbours(
    repository: Repository, model: CollectionModel, request: SearchRequest, of: Where
) -> Iterator[Neighbour]:
    """The options are checked at once, and the work is done as the pairs are taken."""
    where, chosen = make_filter(repository, request.where), make_filter(repository, of)
    relations = Relations(repository, request.same, request.different)
    space = make_space(repository, model, request.notion, request.ignore, request.prompts)
    needed = where if where == chosen else []
    if (count := repository.store.count(needed)) > MAX_POINTS:
        raise InputError(f"This compares all {count:,} pictures, and the limit is {MAX_POINTS:,}.", NARROW)

    def pairs() -> Iterator[Neighbour]:
        # An asset is searched for by its first part, which a filter on the parts might leave out.
        read = [] if repository.first_parts() else needed
        fields = [matcher.field for matcher in (*relations.same, *relations.different)]
        matrix = VectorMatrix.read(repository, space, read, fields)
        candidates, queries = (_passing(repository, matrix, each, read) for each in (where, chosen))
        wanted = {matrix.owners[point] for point in queries}
        if candidates:
            finder = _Finder(repository, matrix, candidates, space, request, len(relations.same))
            yield from finder.neighbours([asset for asset in matrix.assets_by_key() if asset in wanted])

    return pairs()


def write_neighbours(repository: Repository, pairs: Iterator[Neighbour], path: StrPath) -> int:
    headings = [Heading("id"), Heading("neighbour"), Heading("rank", "integer"), Heading("score", "float")]
    if repository.is_sole_writer:
        return write_table(path, headings, pairs)
    # Another application's ids may be numbers or UUIDs, and a column has one kind.
    return write_table(path, headings, ((str(id), str(other), *rest) for id, other, *rest in pairs))


def _passing(repository: Repository, matrix: VectorMatrix, where: Filter, read: Filter) -> Sequence[int]:
    if where == read:
        return range(len(matrix.ids))
    batches = repository.store.scroll(where, payload=False, batch=4096)
    ids: set[PointId] = {id for points in batches for id in points.ids}
    return [point for point, id in enumerate(matrix.ids) if id in ids]


def _index(values: Sequence[Sequence[Value | None]]) -> dict[Value | None, Array]:
    """For each value, the positions that hold it."""
    positions = defaultdict(list)
    for position, held in enumerate(values):
        for value in held:
            positions[value].append(position)
    return {value: np.array(each) for value, each in positions.items()}


class _Finder:
    """Here a point is a position among the candidates."""

    def __init__(
        self,
        repository: Repository,
        matrix: VectorMatrix,
        candidates: Sequence[int],
        space: Space,
        request: SearchRequest,
        same_count: int,
    ) -> None:
        self._matrix, self._geometry, self._request = matrix, space.geometry, request
        self._reranks = reranks(request, space)
        self._reranker = default_reranker(has_notion=bool(space.notions))
        self._points = matrix.points if len(candidates) == len(matrix.ids) else matrix.points[candidates]
        if space.indexed_notion and repository.is_sole_writer:  # a search compares with the rounded copies
            self._points = space.geometry.normalise(space.geometry.as_stored(self._points))
        self._first_equal = first_equal_rows(self._points)
        self._repeats = np.flatnonzero(self._first_equal != np.arange(len(self._points)))
        self._owners = np.array(matrix.owners)[candidates]
        self._key_ranks = np.argsort(matrix.assets_by_key())[self._owners]
        self._id_ranks = np.argsort(np.argsort([str(matrix.ids[point]) for point in candidates]))
        self._keys = np.array(matrix.keys, object)
        # An asset's parts follow one another, and so reach into at most this many groups.
        self._groups_of_an_asset = math.ceil((np.bincount(self._owners).max() - 1) / _GROUP) + 1
        self._with_hash = _index(
            [[digest] if (digest := matrix.hashes[point]) else [] for point in candidates]
        )
        columns = [(each, _index([each.held[point] for point in candidates])) for each in matrix.columns]
        self._same, self._different = columns[:same_count], columns[same_count:]

    def neighbours(self, assets: list[int]) -> Iterator[Neighbour]:
        for column, _ in self._same:
            if blanks := sum(not column.own[asset] for asset in assets):
                log.warning("%d assets have no %r, so nothing is the same in it.", blanks, column.field.name)
        blocks = list(chunked(assets, min(512, max(16, _SCORES_AT_ONCE // len(self._points)))))
        # Each thread has a block of its own, so the matrix products must not start more.
        with task("Finding neighbours", len(assets)) as advance, threadpool_limits(1, "blas"):
            for block, pairs in zip(blocks, in_parallel(self._best, blocks, usable_cores()), strict=True):
                yield from self._described(block, pairs)
                advance(len(block))

    def _best(self, assets: list[int]) -> _Pairs:
        queries = self._matrix.points[[self._matrix.first_points[asset] for asset in assets]]
        scores = self._geometry.scores(self._points, queries)  # a row for each point
        scores[self._repeats] = scores[self._first_equal[self._repeats]]
        self._rule_out(scores, assets)
        if self._reranks or self._request.diverse:
            depth = max(self._request.k + 1, SHORTLIST)
            pairs = self._reordered(queries, self._top(self._leaders(scores, depth), self._id_ranks, depth))
        else:
            pairs = self._leaders(scores, self._request.k)
        pairs = pairs._replace(scores=np.minimum(pairs.scores, self._geometry.best_score).astype(float))
        pairs = _Pairs(*map(np.concatenate, zip(pairs, *self._twins(scores, assets), strict=True)))
        pairs = self._top(pairs, self._key_ranks, self._request.k)
        pairs = pairs._replace(scores=np.minimum(pairs.scores, self._geometry.best_score))
        least = self._request.min_score
        return pairs if least is None else pairs.take(pairs.scores >= least)

    def _rule_out(self, scores: Array, assets: list[int]) -> None:
        starts, ends = (np.searchsorted(self._owners, assets, side) for side in ("left", "right"))
        for query, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            scores[start:end, query] = -np.inf
        for column, index in self._same:
            np.copyto(scores, -np.inf, where=~self._sharing(column, index, assets).T)
        for column, index in self._different:
            np.copyto(scores, -np.inf, where=self._sharing(column, index, assets).T)

    def _sharing(self, column: Column, index: dict[Value | None, Array], assets: list[int]) -> Array:
        shares = np.zeros((len(assets), len(self._points)), bool)
        for row, asset in zip(shares, assets, strict=True):
            for value in column.own[asset]:
                row[index.get(value, _NO_POINTS)] = True
        return shares

    def _leaders(self, scores: Array, count: int) -> _Pairs:
        """A few pairs, among them each query's best `count` assets and all that tie with those.

        The n-th highest of the groups' best scores is a bar that at least n points reach.
        """
        whole = len(scores) // _GROUP * _GROUP
        groups = scores[:whole].reshape(-1, _GROUP, scores.shape[1])
        peaks = np.ascontiguousarray(groups.max(axis=1).T)
        bars = np.full(len(peaks), np.finfo(scores.dtype).min)
        if (needed := count * self._groups_of_an_asset) <= len(groups):
            bars = np.maximum(bars, np.partition(peaks, -needed, axis=1)[:, -needed])
        queries, numbers = np.divmod(np.flatnonzero(peaks >= bars[:, None]), max(1, len(groups)))
        rows, places = np.nonzero(groups[numbers, :, queries] >= bars[queries, None])
        last_points, last_queries = np.nonzero(scores[whole:] >= bars)
        points = np.concatenate([numbers[rows] * _GROUP + places, whole + last_points])
        queries = np.concatenate([queries[rows], last_queries])
        return _Pairs(queries, points, scores[points, queries])

    def _top(self, pairs: _Pairs, tie_ranks: Array, count: int) -> _Pairs:
        """Each query's best assets in order, each by its best part."""
        pairs = pairs.take(np.lexsort((tie_ranks[pairs.points], -pairs.scores, pairs.queries)))
        _, firsts = np.unique(pairs.queries * len(self._keys) + self._owners[pairs.points], return_index=True)
        pairs = pairs.take(np.sort(firsts))
        return pairs.take(pairs.ranks() < count)

    def _reordered(self, queries: Array, pairs: _Pairs) -> _Pairs:
        scores = np.empty(len(pairs.scores))
        bounds = np.searchsorted(pairs.queries, np.arange(len(queries) + 1)).tolist()
        for query, (start, end) in zip(queries, pairwise(bounds), strict=True):
            if end > start:
                shortlist, order = self._points[pairs.points[start:end]], np.arange(end - start)
                ranked = pairs.scores[start:end]
                if self._reranks:
                    order, ranked = rerank(query, shortlist, ranked, self._reranker)
                if self._request.diverse:
                    again, ranked = varied(self._geometry, shortlist[order], ranked)
                    order = order[again]
                scores[start + order] = ranked
        return pairs._replace(scores=scores)

    def _twins(self, scores: Array, assets: list[int]) -> Iterator[_Pairs]:
        """Byte-identical files come first, whatever ties with them."""
        for query, asset in enumerate(assets):
            points = self._with_hash.get(self._matrix.hashes[self._matrix.first_points[asset]], _NO_POINTS)
            if len(points) > 1 or (len(points) and self._owners[points[0]] != asset):
                points = points[scores[points, query] > -np.inf]
                yield _Pairs(np.full(len(points), query), points, np.full(len(points), np.inf))

    def _described(self, assets: list[int], pairs: _Pairs) -> Iterator[Neighbour]:
        keys, others = self._keys[assets][pairs.queries], self._keys[self._owners[pairs.points]]
        return map(Neighbour, keys, others, (pairs.ranks() + 1).tolist(), pairs.scores.round(6).tolist())
