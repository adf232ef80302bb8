"""A search from end to end."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import InputError, Remedy
from hvdb.geometry.rerank import SHORTLIST, HyperbolicReranker, rerank
from hvdb.notions.choosing import make_space
from hvdb.ports import PointId
from hvdb.repository.base import Repository, is_same_file
from hvdb.repository.model import CollectionModel
from hvdb.repository.where import make_filter
from hvdb.schema.hit import Hit
from hvdb.search.collapse import MAX_TIED, best_parts, nearest_assets
from hvdb.search.ranking import Ranking
from hvdb.search.request import Query, SearchRequest
from hvdb.search.resolve import Resolved, Resolver
from hvdb.search.retrieve import Retriever

_QUERIES_AT_ONCE = 64


def search(repository: Repository, model: CollectionModel, request: SearchRequest) -> list[Hit]:
    if request.query is not None:
        return search_many(repository, model, request, [request.query])[0]
    if not request.like:
        raise InputError(
            "There is nothing to search for.",
            Remedy("Give an image, {}.", "--text, --id or --like", "text=, id= or like="),
        )
    return _Search(repository, model, request).answer([Resolved()])[0]


def search_many(
    repository: Repository, model: CollectionModel, request: SearchRequest, queries: Sequence[Query]
) -> list[list[Hit]]:
    """The request, answered for each of the queries in place of its own."""
    if not queries:
        return []
    run = _Search(repository, model, request)
    batches = chunked(queries, _QUERIES_AT_ONCE)
    return [hits for batch in batches for hits in run.answer(run.resolver.resolve(batch))]


class _Search:
    """What the queries of one request share."""

    def __init__(self, repository: Repository, model: CollectionModel, request: SearchRequest) -> None:
        self.resolver = Resolver(repository, model, request.max_pixels)
        self._repository = repository
        self._k = request.k
        self._where = make_filter(repository, request.where)
        self._space = make_space(repository, model, request.notion, request.ignore, request.prompts)
        self._reranks = request.wants_reranking and self._space.geometry.has_directions
        self._shift, self._examples = self._steering(request.steering())

    def answer(self, queries: list[Resolved]) -> list[list[Hit]]:
        points = np.array([self._steered(query) for query in queries], np.float32)
        left_out = [query.own_assets | self._examples for query in queries]
        # One to spare: in an attached collection, a query's own point shows only in its payload.
        wanted = self._k + 1
        retriever = Retriever(self._repository, self._space, self._where)
        depth = max(wanted, SHORTLIST) if self._reranks else wanted
        shortlists = nearest_assets(retriever, points, depth, left_out)
        copies = self._find_copies(queries)
        pages = []
        for query, point, shortlist, own in zip(queries, points, shortlists, left_out, strict=True):
            twins = self._twins(copies.get(query.hash or "", []), point, own)
            twin_assets = set(map(self._repository.asset_of, twins.ids))
            others = best_parts(self._repository, self._reranked(point, shortlist), twin_assets)
            pages.append((twins, others.top_with_ties(wanted)))
        stored = self._repository.hits({id for page in pages for ranking in page for id in ranking.ids})
        return [self._hits(query, page, stored) for query, page in zip(queries, pages, strict=True)]

    def _steering(self, terms: list[tuple[Query, float]]) -> tuple[Array | None, set[PointId]]:
        """What `like` and `unlike` add to each query, and the assets that they name."""
        if not terms:
            return None, set()
        if not self._space.geometry.has_directions:
            raise InputError("--like and --unlike add directions, which a hyperbolic space does not have.")
        resolved = self.resolver.resolve([query for query, _ in terms])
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

    def _find_copies(self, queries: list[Resolved]) -> dict[str, list[PointId]]:
        hashes = {query.hash for query in queries if query.hash}
        if not hashes or self._shift is not None:
            return {}
        return self._repository.find_copies(hashes, self._where)

    def _twins(self, ids: list[PointId], point: Array, left_out: Set[PointId]) -> Ranking:
        """Byte-identical files, which come first even where a notion ties them with others."""
        best_scores = np.full(len(ids), self._space.geometry.best_score)
        twins = Ranking(ids, np.broadcast_to(point, (len(ids), len(point))), best_scores)
        return best_parts(self._repository, twins, left_out).top(max(self._k, MAX_TIED))

    def _hits(self, query: Resolved, page: Sequence[Ranking], stored: dict[PointId, Hit]) -> list[Hit]:
        hits = [hit for ranking in page for hit in self._described(ranking, stored)]
        if not self._repository.is_sole_writer:
            hits = [hit for hit in hits if not is_same_file(query.path, hit.path)]
        return hits[: self._k]

    def _described(self, ranking: Ranking, stored: dict[PointId, Hit]) -> list[Hit]:
        """Ties go by key. A point that was deleted since the search is left out."""
        scores = np.minimum(ranking.scores, self._space.geometry.best_score).tolist()
        rows = zip(ranking.ids, scores, self._space.nearest_prompts(ranking.points), strict=True)
        hits = [stored[id].scored(score, prompt) for id, score, prompt in rows if id in stored]
        return sorted(hits, key=lambda hit: (-hit.score, isinstance(hit.id, str), hit.id))
