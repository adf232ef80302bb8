"""A search from end to end: request → resolve → retrieve → score → re-rank → arrange → page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from more_itertools import chunked, map_reduce

from hvdb.arrays import Array
from hvdb.errors import InputError, Remedy
from hvdb.filters import Filter
from hvdb.geometry.rerank import SHORTLIST, HyperbolicReranker, rerank
from hvdb.notions.space import Space
from hvdb.schema.hit import Hit
from hvdb.search.arrange import arrange, page
from hvdb.search.collapse import nearest_assets
from hvdb.search.hits import to_hits
from hvdb.search.plan import SearchPlan, Target
from hvdb.search.ranking import Ranking
from hvdb.search.request import Id, Query, SearchRequest
from hvdb.search.resolve import Resolved, Resolver
from hvdb.search.retrieve import Retriever
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

_QUERIES_AT_ONCE = 64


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
    return _answer(SearchPlan(repository, model, request), [Resolved()])[0]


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
    plan = SearchPlan(repository, model, request)
    resolver = Resolver(repository, model, request.max_pixels, request.crop, on_unknown)
    pages = []
    for batch in map(resolver.resolve, chunked(queries, _QUERIES_AT_ONCE)):
        answers = iter(_answer(plan, [query for query in batch if query.embedding is not None]))
        pages += [[] if query.embedding is None else next(answers) for query in batch]
    return pages


def nearest_prompts(
    repository: Repository, model: CollectionModel, space: Space, query: Query, count: int
) -> dict[str, list[tuple[str, float]]]:
    (resolved,) = Resolver(repository, model).resolve([query])
    return space.ranked_prompts(resolved.point_in(space), count)


def _answer(plan: SearchPlan, queries: list[Resolved]) -> list[list[Hit]]:
    """Queries that share a filter go to the store together."""
    pages: dict[Target, list[Hit]] = {}
    targets = plan.targets(queries)
    answerable = [target for target in targets if target.where is not None]
    for alike in map_reduce(answerable, lambda target: repr(target.where) if plan.relations else "").values():
        arranged = arrange(plan, alike, partial(_best_hits, plan))
        pages |= {target: page(plan, hits) for target, hits in zip(alike, arranged, strict=True)}
    return [pages.get(target, []) for target in targets]


def _best_hits(
    plan: SearchPlan, targets: list[Target], where: Filter, count: int, *, by_cosine: bool = False
) -> list[list[Hit]]:
    """Retrieve, score and re-rank each target's best `count` assets."""
    points = np.array([target.point for target in targets], np.float32)
    # One to spare: in an attached collection, a query's own point shows only in its payload.
    depth = max(count + 1, SHORTLIST) if plan.reranks else count + 1
    retriever = Retriever(plan.repository, plan.space, where, count)
    rankings = nearest_assets(retriever, points, depth, [target.left_out for target in targets])
    if plan.reranks and not by_cosine:
        rankings = list(map(_reranked, points, rankings))
    return to_hits(plan, targets, where, rankings, count)


def _reranked(point: Array, shortlist: Ranking) -> Ranking:
    if not shortlist:
        return shortlist
    order, scores = rerank(point, shortlist.points, shortlist.scores, HyperbolicReranker())
    return replace(shortlist.take(order), scores=scores)
