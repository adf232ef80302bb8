"""A search from end to end: resolve the queries, steer, fetch, re-rank, and describe the hits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict, Unpack, get_args

import numpy as np

from hvdb.arrays import Array, batched
from hvdb.errors import InputError
from hvdb.filters import Filter, OneOf
from hvdb.geometry.rerank import SHORTLIST, HyperbolicReranker, rerank
from hvdb.media import MAX_PIXELS
from hvdb.notions.making import PromptSource
from hvdb.notions.space import NotionChoice, NotionRef, Space, make_space
from hvdb.ports import PointId
from hvdb.repository.backend import Backend
from hvdb.repository.where import Where, make_filter
from hvdb.schema.payload import HASH, OWN
from hvdb.schema.record import Record
from hvdb.search.hits import Hit, describe_ids
from hvdb.search.queries import Query, Resolved, Term, is_same_file, resolve, weighted_term
from hvdb.search.retrieval import Ranking, Retriever

Rerank = Literal["hyperbolic", "none"]

MAX_K = 10_000
_QUERIES_AT_ONCE = 64


class SearchOptions(TypedDict, total=False):
    k: int
    notion: NotionChoice
    ignore: NotionRef | None
    prompts: PromptSource | None
    like: Sequence[Term]
    unlike: Sequence[Term]
    where: Where
    rerank: Rerank | None
    max_pixels: int


def search(backend: Backend, queries: Sequence[Query], **options: Unpack[SearchOptions]) -> list[list[Hit]]:
    """One list of hits for each query. With no query, `like` and `unlike` make up a single one."""
    if unknown := options.keys() - SearchOptions.__optional_keys__:
        raise TypeError(f"search() got an unexpected keyword argument {unknown.pop()!r}")
    k, method, max_pixels = options.get("k", 10), options.get("rerank"), options.get("max_pixels", MAX_PIXELS)
    if not 1 <= k <= MAX_K:
        raise InputError(f"k is from 1 to {MAX_K:,}, not {k}.")
    if method not in (None, *get_args(Rerank)):
        raise InputError(f"The re-ranker is hyperbolic or none, not {method!r}.")
    if not (queries or options.get("like")):
        raise InputError("There is nothing to search for. Give an image, --text, --id or --like.")
    record = backend.record()
    where = make_filter(backend, record, options.get("where"))
    notion, prompts = options.get("notion"), options.get("prompts")
    space = make_space(backend, record, notion, options.get("ignore"), prompts)
    reranks = not space.curvature and (method == "hyperbolic" if method else bool(notion or prompts))
    run = _Search(backend, record, space, where, k, reranks)
    run.steer(options.get("like", ()), options.get("unlike", ()), max_pixels)
    if not queries:
        return run.answer([Resolved()])
    batches = batched(queries, _QUERIES_AT_ONCE)
    return [hits for batch in batches for hits in run.answer(resolve(backend, record, batch, max_pixels))]


@dataclass
class _Search:
    backend: Backend
    record: Record
    space: Space
    where: Filter
    k: int
    reranks: bool
    shift: Array | None = None
    examples: frozenset[PointId] = frozenset()

    def steer(self, like: Sequence[Term], unlike: Sequence[Term], max_pixels: int) -> None:
        like, unlike = ([terms] if isinstance(terms, str) else terms for terms in (like, unlike))
        terms = [
            *map(weighted_term, like),
            *((query, -weight) for query, weight in map(weighted_term, unlike)),
        ]
        if not terms:
            return
        if self.space.curvature:
            raise InputError("--like and --unlike add directions, which a hyperbolic space does not have.")
        resolved = resolve(self.backend, self.record, [query for query, _ in terms], max_pixels)
        self.shift = np.sum(
            [weight * each.point_in(self.space) for each, (_, weight) in zip(resolved, terms, strict=True)],
            axis=0,
        )
        self.examples = frozenset(id for each in resolved for id in each.own_ids)

    def answer(self, queries: list[Resolved]) -> list[list[Hit]]:
        points = np.array([self._steered(query) for query in queries], np.float32)
        left_out = [query.own_ids | self.examples for query in queries]
        # One to spare: in an adopted collection, a query's own point shows only in its payload.
        wanted = self.k + 1
        depth = max(wanted, SHORTLIST if self.reranks else 0)
        found = Retriever(self.backend, self.record, self.space, self.where).nearest(
            points, depth + max(map(len, left_out))
        )
        copies = self._copies(queries)
        rankings = []
        for query, point, ranking, own in zip(queries, points, found, left_out, strict=True):
            ranking = ranking.take([row for row, id in enumerate(ranking.ids) if id not in own][:depth])
            if self.reranks and ranking.ids:
                order, scores = rerank(point, ranking.points, ranking.scores, HyperbolicReranker())
                ranking = replace(ranking.take(order), scores=scores)
            twins = [id for id in copies[query.hash] if id not in own][:wanted]
            ranking = self._with_first(twins, point, ranking) if twins else ranking
            rankings.append(ranking.take(range(min(wanted, len(ranking.ids)))))
        stored = describe_ids(self.backend, self.record, list({id for each in rankings for id in each.ids}))
        return [self._hits(query, ranking, stored) for query, ranking in zip(queries, rankings, strict=True)]

    def _steered(self, query: Resolved) -> Array:
        if self.shift is None:
            return query.point_in(self.space)
        total = self.shift if query.embedding is None else query.point_in(self.space) + self.shift
        if np.linalg.norm(total) < 1e-4:
            raise InputError("The query, --like and --unlike cancel out. Change a weight.")
        return self.space.normalise(total)

    def _copies(self, queries: list[Resolved]) -> dict[str | None, list[PointId]]:
        """Byte-identical files, which come first even where a notion ties them with others."""
        copies: dict[str | None, list[PointId]] = defaultdict(list)
        hashes = sorted({query.hash for query in queries if query.hash})
        if hashes and self.shift is None and not self.record.adoption:
            for points in self.backend.store.scroll([*self.where, OneOf(HASH, hashes)]):
                for id, payload in zip(points.ids, points.payloads, strict=True):
                    copies[payload[OWN]["hash"]].append(id)
        return copies

    def _with_first(self, twins: list[PointId], point: Array, ranking: Ranking) -> Ranking:
        rest = ranking.take([row for row, id in enumerate(ranking.ids) if id not in twins])
        best = np.full(len(twins), self._best_score)
        return Ranking(
            twins + rest.ids, np.vstack([[point] * len(twins), rest.points]), np.append(best, rest.scores)
        )

    @property
    def _best_score(self) -> float:
        return 0.0 if self.space.curvature else 1.0

    def _hits(self, query: Resolved, ranking: Ranking, stored: dict[PointId, Hit]) -> list[Hit]:
        rows = zip(
            ranking.ids, ranking.scores.tolist(), self.space.nearest_prompts(ranking.points), strict=True
        )
        hits = [
            stored[id].scored(min(score, self._best_score), prompt)
            for id, score, prompt in rows
            if id in stored
        ]
        return [hit for hit in hits if not (self.record.adoption and is_same_file(query.path, hit.path))][
            : self.k
        ]
