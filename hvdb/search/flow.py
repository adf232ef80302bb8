"""A search from end to end."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from itertools import takewhile

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import InputError, Remedy
from hvdb.filters import Filter
from hvdb.geometry.rerank import SHORTLIST, HyperbolicReranker, rerank
from hvdb.notions.build_space import make_space
from hvdb.notions.space import Space
from hvdb.ports import PointId
from hvdb.progress import log
from hvdb.schema.hit import Hit
from hvdb.search.collapse import GROWTH, MAX_TIED, best_parts, nearest_assets
from hvdb.search.fields import Field, Sort, key_order
from hvdb.search.groups import Groups
from hvdb.search.ranking import Ranking
from hvdb.search.relations import Matcher, Relations
from hvdb.search.request import MAX_K, Id, Query, SearchRequest
from hvdb.search.resolve import Resolved, Resolver
from hvdb.search.retrieve import Retriever
from hvdb.storage.base import Repository, is_same_file
from hvdb.storage.model import CollectionModel
from hvdb.where import make_filter

_QUERIES_AT_ONCE = 64
_FIRST_ROUND = 2 * SHORTLIST  # of a search that widens: the same for every page, and past the shortlist


def search(repository: Repository, model: CollectionModel, request: SearchRequest) -> list[Hit]:
    if request.query is not None:
        return search_many(repository, model, request, [request.query])[0]
    if not request.like:
        raise InputError(
            "There is nothing to search for.",
            Remedy("Give an image, {}.", "--text, --id or --like", "text=, id= or like="),
        )
    if request.crop:
        raise InputError("A crop applies to the query's picture, and there is no query.")
    return _Search(repository, model, request).answer([Resolved()])[0]


def search_many(
    repository: Repository,
    model: CollectionModel,
    request: SearchRequest,
    queries: Sequence[Query],
    on_unknown: Callable[[Id], object] | None = None,
) -> list[list[Hit]]:
    """The request, answered for each of the queries in place of its own."""
    if not queries:
        return []
    run = _Search(repository, model, request)
    resolver = Resolver(repository, model, request.max_pixels, request.crop, on_unknown)
    pages = []
    for batch in map(resolver.resolve, chunked(queries, _QUERIES_AT_ONCE)):
        answers = iter(run.answer([query for query in batch if query.embedding is not None]))
        pages += [[] if query.embedding is None else next(answers) for query in batch]
    return pages


def reranks(request: SearchRequest, space: Space) -> bool:
    return request.wants_reranking and space.geometry.has_directions


class _Search:
    """What the queries of one request share."""

    def __init__(self, repository: Repository, model: CollectionModel, request: SearchRequest) -> None:
        self._repository, self._request = repository, request
        self._where = make_filter(repository, request.where)
        self._relations = Relations(repository, request.same, request.different)
        self._grouping = Matcher(Field.named(repository, request.group_by)) if request.group_by else None
        self._sort = Sort.named(repository, request.sort) if request.sort else None
        self._space = make_space(repository, model, request.notion, request.ignore, request.prompts)
        self._reranks = reranks(request, self._space)
        self._resolver = Resolver(repository, model, request.max_pixels)
        self._shift, self._examples = self._steering(request.steering())
        self._min_score = -math.inf if request.min_score is None else request.min_score
        self._sorts_all = self._sort is not None and request.min_score is not None
        self._wanted = MAX_K if self._sorts_all else request.offset + request.k

    def answer(self, queries: list[Resolved]) -> list[list[Hit]]:
        pages: list[list[Hit]] = [[] for _ in queries]
        for where, numbers in self._by_filter(queries):
            batch = [queries[number] for number in numbers]
            if self._grouping:
                found = [self._best_of_groups(query, where, Groups(self._grouping)) for query in batch]
            elif self._sorts_all:
                found = [self._all_that_pass(query, where) for query in batch]
            else:
                found = self._best(batch, where, self._wanted)
            for number, hits in zip(numbers, found, strict=True):
                pages[number] = self._page(hits)
        return pages

    def _by_filter(self, queries: list[Resolved]) -> list[tuple[Filter, list[int]]]:
        """Each filter, with the numbers of the queries that share it. Some queries let nothing pass."""
        if not self._relations:
            return [(self._where, list(range(len(queries))))] if queries else []
        rows = self._repository.hits(query.stored_as for query in queries if query.stored_as is not None)
        filters: dict[str, tuple[Filter, list[int]]] = {}
        for number, query in enumerate(queries):
            if query.stored_as is None or query.stored_as not in rows:
                raise InputError(
                    "The query is not a stored asset, so it has no row to compare with.",
                    Remedy("Search by its key with {},", "--id", "id="),
                    Remedy("or name the values with {}.", "--where", "where="),
                )
            if (own := self._relations.to_row(rows[query.stored_as])) is not None:
                filters.setdefault(repr(own), ([*self._where, *own], []))[1].append(number)
        return list(filters.values())

    def _page(self, hits: list[Hit]) -> list[Hit]:
        passing = [hit for hit in hits if hit.score >= self._min_score]
        start, end = self._request.offset, self._request.offset + self._request.k
        if not self._sort:
            return passing[start:end]
        if not self._sorts_all:
            return self._sort.of_hits(passing[start:end])
        if len(passing) >= MAX_K:
            log.warning("Only the best %s hits are sorted. Raise the least score.", f"{MAX_K:,}")
        return self._sort.of_hits(passing[:MAX_K])[start:end]

    def _best(
        self, queries: list[Resolved], where: Filter, count: int, *, by_cosine: bool = False
    ) -> list[list[Hit]]:
        points = np.array([self._steered(query) for query in queries], np.float32)
        left_out = [query.own_assets | self._examples for query in queries]
        # One to spare: in an attached collection, a query's own point shows only in its payload.
        wanted = count + 1
        retriever = Retriever(self._repository, self._space, where)
        depth = max(wanted, SHORTLIST) if self._reranks else wanted
        shortlists = nearest_assets(retriever, points, depth, left_out)
        copies = self._find_copies(queries, where)
        pages = []
        for query, point, shortlist, own in zip(queries, points, shortlists, left_out, strict=True):
            twins = self._twins(copies.get(query.hash or "", []), point, own).top(max(count, MAX_TIED))
            twin_assets = set(map(self._repository.asset_of, twins.ids))
            ranked = shortlist if by_cosine else self._reranked(point, shortlist)
            others = best_parts(self._repository, ranked, twin_assets)
            pages.append((twins, others.top_with_ties(wanted)))
        stored = self._repository.hits({id for page in pages for ranking in page for id in ranking.ids})
        return [self._hits(query, page, stored)[:count] for query, page in zip(queries, pages, strict=True)]

    def _all_that_pass(self, query: Resolved, where: Filter) -> list[Hit]:
        count = _FIRST_ROUND
        while self._goes_on(hits := self._best([query], where, count)[0], count) and count < MAX_K:
            count = min(GROWTH * count, MAX_K)
        return hits

    def _best_of_groups(self, query: Resolved, where: Filter, groups: Groups) -> list[Hit]:
        """After the first round the store leaves out the groups that are taken, so rare ones turn up."""
        count = _FIRST_ROUND
        (hits,) = self._best([query], where, count)
        groups.add(hits)
        if len(groups.best) >= self._wanted or not self._goes_on(hits, count):
            return groups.best
        # Past its shortlist, re-ranking keeps the order of the cosines and lowers them all alike.
        lowering = self._best([query], where, count, by_cosine=True)[0][-1].score - hits[-1].score
        groups.add_leaders(self._leaders(query, where, groups, lowering))
        while len(groups.best) < self._wanted:
            found_before = len(groups.best)
            (hits,) = self._best([query], [*where, *groups.others()], count, by_cosine=True)
            hits = [hit.scored(hit.score - lowering, hit.prompt) for hit in hits]
            groups.add(hits)
            if len(groups.best) >= self._wanted or not self._goes_on(hits, count):
                return groups.best
            if len(groups.best) == found_before:
                if count == MAX_K:
                    log.warning("The search for more groups stopped after %s hits.", f"{MAX_K:,}")
                    return groups.best
                count = min(GROWTH * count, MAX_K)
        return groups.best

    def _leaders(self, query: Resolved, where: Filter, groups: Groups, lowering: float) -> list[Hit]:
        """The best hits of the next groups, best first, as far as the store can find them in one step."""
        if not (path := groups.stored_path):
            return []
        retriever = Retriever(self._repository, self._space, [*where, *groups.others()])
        # One more, since a point without a value comes too, and that group may be taken.
        count = self._wanted - len(groups.best) + 1
        ranking = retriever.best_of_groups(self._steered(query), path, count)
        if not ranking:
            return []
        # A group that the query or an example leads has its best hit elsewhere, so the order ends there.
        left_out = query.own_assets | self._examples
        usable = list(takewhile(lambda id: self._repository.asset_of(id) not in left_out, ranking.ids))
        hits = self._described(ranking.top(len(usable)), self._repository.hits(usable))
        hits = list(takewhile(lambda hit: not is_same_file(query.path, hit.path), hits))
        return [hit.scored(hit.score - lowering, hit.prompt) for hit in hits]

    def _goes_on(self, hits: list[Hit], count: int) -> bool:
        """Whether there may be more that pass, after the `count` that were asked for."""
        return len(hits) == count and hits[-1].score >= self._min_score

    def _steering(self, terms: list[tuple[Query, float]]) -> tuple[Array | None, set[PointId]]:
        """What `like` and `unlike` add to each query, and the assets that they name."""
        if not terms:
            return None, set()
        if not self._space.geometry.has_directions:
            raise InputError("--like and --unlike add directions, which a hyperbolic space does not have.")
        resolved = self._resolver.resolve([query for query, _ in terms])
        weights = np.array([weight for _, weight in terms], np.float32)
        shift = weights @ np.array([each.point_in(self._space) for each in resolved])
        return shift, {asset for each in resolved for asset in each.own_assets}

    def _steered(self, query: Resolved) -> Array:
        if self._shift is None:
            return query.point_in(self._space)
        total = self._shift if query.embedding is None else query.point_in(self._space) + self._shift
        if np.linalg.norm(total) < 1e-4:
            raise InputError("The query, --like and --unlike cancel out. Change a weight.")
        return self._space.normalise(total)

    def _reranked(self, point: Array, shortlist: Ranking) -> Ranking:
        if not (self._reranks and shortlist):
            return shortlist
        order, scores = rerank(point, shortlist.points, shortlist.scores, HyperbolicReranker())
        return replace(shortlist.take(order), scores=scores)

    def _find_copies(self, queries: list[Resolved], where: Filter) -> dict[str, list[PointId]]:
        hashes = {query.hash for query in queries if query.hash}
        if not hashes or self._shift is not None:
            return {}
        return self._repository.find_copies(hashes, where)

    def _twins(self, ids: list[PointId], point: Array, left_out: Set[PointId]) -> Ranking:
        """Byte-identical files, which come first even where a notion ties them with others."""
        best_scores = np.full(len(ids), self._space.geometry.best_score)
        twins = Ranking(ids, np.broadcast_to(point, (len(ids), len(point))), best_scores)
        return best_parts(self._repository, twins, left_out)

    def _hits(self, query: Resolved, page: Sequence[Ranking], stored: dict[PointId, Hit]) -> list[Hit]:
        hits = [hit for ranking in page for hit in self._described(ranking, stored)]
        if not self._repository.is_sole_writer:
            hits = [hit for hit in hits if not is_same_file(query.path, hit.path)]
        return hits

    def _described(self, ranking: Ranking, stored: dict[PointId, Hit]) -> list[Hit]:
        """Ties go by key. A point that was deleted since the search is left out."""
        scores = np.minimum(ranking.scores, self._space.geometry.best_score).tolist()
        rows = zip(ranking.ids, scores, self._space.nearest_prompts(ranking.points), strict=True)
        hits = [stored[id].scored(score, prompt) for id, score, prompt in rows if id in stored]
        return sorted(hits, key=lambda hit: (-hit.score, key_order(hit.id)))
