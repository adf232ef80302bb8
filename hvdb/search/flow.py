"""A search from end to end: request → resolve → retrieve → score → re-rank → arrange → page."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from more_itertools import chunked, map_reduce

from hvdb.errors import InputError, Remedy
from hvdb.filters import Filter
from hvdb.geometry.rerank import SHORTLIST, default_reranker, rerank
from hvdb.geometry.variety import varied
from hvdb.notions.space import Space
from hvdb.schema.hit import Hit, Hits
from hvdb.search.arrange import arrange, best_of_each_group, page
from hvdb.search.collapse import best_parts, nearest_assets
from hvdb.search.hits import to_hits
from hvdb.search.plan import SearchPlan, Target
from hvdb.search.ranking import Ranking
from hvdb.search.request import Id, Query, SearchRequest
from hvdb.search.resolve import Resolved, Resolver
from hvdb.search.retrieve import Retriever
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

_QUERIES_AT_ONCE = 64


def search(repository: Repository, model: CollectionModel, request: SearchRequest) -> Hits:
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
) -> list[Hits]:
    """The request, answered for each of the queries in place of its own."""
    if not queries:
        return []
    plan = SearchPlan(repository, model, request)
    resolver = Resolver(
        repository, model, request.max_pixels, request.crop, on_unknown, plan.space.geometry.has_directions
    )
    pages: list[Hits] = []
    for batch in map(resolver.resolve, chunked(queries, _QUERIES_AT_ONCE)):
        answers = iter(_answer(plan, [query for query in batch if query.embedding is not None]))
        pages += [Hits() if query.embedding is None else next(answers) for query in batch]
    return pages


def nearest_prompts(
    repository: Repository, model: CollectionModel, space: Space, query: Query, count: int
) -> dict[str, list[tuple[str, float]]]:
    (resolved,) = Resolver(repository, model).resolve([query])
    return space.ranked_prompts(resolved.point_in(space), count)


def _answer(plan: SearchPlan, queries: list[Resolved]) -> list[Hits]:
    """Queries that share a filter go to the store together."""
    pages: dict[Target, Hits] = {}
    targets = plan.targets(queries)
    answerable = [target for target in targets if target.where is not None]
    for alike in map_reduce(answerable, lambda target: repr(target.where) if plan.relations else "").values():
        if plan.request.all:
            pages |= {target: _all_hits(plan, target) for target in alike}
            continue
        for target, hits in zip(alike, arrange(plan, alike, partial(_best_hits, plan)), strict=True):
            count = target.text.count() if target.text else None
            pages[target] = Hits(page(plan, hits), *count or ())
    return [pages.get(target, Hits()) for target in targets]


def _best_hits(
    plan: SearchPlan, targets: list[Target], where: Filter, count: int, *, by_cosine: bool = False
) -> list[list[Hit]]:
    """Retrieve, score and re-rank each target's best `count` assets."""
    points = np.array([target.point for target in targets], np.float32)
    wants_shortlist = plan.request.diverse or any(
        target.reranks or (target.text and target.text.wants_shortlist) for target in targets
    )
    # One to spare: in an attached collection, a query's own point shows only in its payload.
    depth = max(count + 1, SHORTLIST) if wants_shortlist else count + 1
    retriever = Retriever(plan.repository, plan.space, where, count)
    found = nearest_assets(retriever, points, depth, [target.left_out for target in targets])
    rankings = []
    for target, ranking in zip(targets, found, strict=True):
        ranking = target.text.with_candidates(ranking, where) if target.text else ranking
        rankings.append(_reordered(plan, target, ranking, by_cosine=by_cosine))
    return to_hits(plan, targets, where, rankings, count)


def _all_hits(plan: SearchPlan, target: Target) -> Hits:
    assert target.text
    ranking = _reordered(plan, target, target.text.all())
    (hits,) = to_hits(plan, [target], target.where or (), [ranking], len(ranking))
    return Hits(page(plan, best_of_each_group(plan, hits)), len(hits))


def _reordered(plan: SearchPlan, target: Target, ranking: Ranking, *, by_cosine: bool = False) -> Ranking:
    """Each asset once. Then by its neighbours, by its words, and away from its twins."""
    if target.text:
        ranking = best_parts(plan.repository, ranking, target.left_out)
    if ranking and target.reranks and not by_cosine:
        ranking = ranking.reordered(
            *rerank(
                target.point,
                ranking.points,
                ranking.scores,
                default_reranker(has_notion=bool(plan.space.notions)),
            )
        )
    if target.text:
        ranking = target.text.fused(ranking)
    if plan.request.diverse and not by_cosine:
        ranking = ranking.reordered(*varied(plan.space.geometry, ranking.points, ranking.scores))
    return ranking
