"""Retrieval metrics, computed in blocks of queries so that memory stays linear."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.geometry.manifolds import SPHERE, Manifold
from hvdb.geometry.rerank import Reranker, rerank

RECALL_AT = (1, 2, 4, 8, 10)
_BLOCK_CELLS = 1 << 23


@dataclass(frozen=True)
class Scores:
    """Means over the queries, from 0 to 1. R is the number of a query's matches.

    Attributes:
        map_at_r: The average precision over the first R hits.
        precision_at_1: Whether the first hit matches.
        r_precision: The share of matches among the first R hits.
        mrr: One over the rank of the first match.
        recall: For each K, whether a match is among the first K hits.
        queries: How many were scored.
    """

    map_at_r: float
    precision_at_1: float
    r_precision: float
    mrr: float
    recall: dict[int, float]
    queries: int

    def columns(self) -> dict[str, float]:
        named = {
            "MAP@R": self.map_at_r,
            "P@1": self.precision_at_1,
            "R-prec": self.r_precision,
            "MRR": self.mrr,
        }
        return named | {f"R@{k}": share for k, share in self.recall.items()}


@dataclass(frozen=True)
class QueryScores:
    """A value for each query that could be scored."""

    rows: Array
    average_precision: Array
    r_precision: Array
    first_match: Array  # its rank, from 1

    def take(self, chosen: Array) -> "QueryScores":
        return QueryScores(*(values[chosen] for values in vars(self).values()))

    def mean(self, recall_at: Sequence[int] = RECALL_AT) -> Scores:
        return self._summary(np.mean, recall_at)

    def margin(self, population: int) -> Scores:
        """Half the 95% interval of `mean`, where the queries were drawn from so many without repeats."""
        factor = 1.96 * np.sqrt((1 - len(self.rows) / population) / len(self.rows))
        return self._summary(lambda values: factor * np.std(values), RECALL_AT)

    def _summary(self, statistic: Callable[[Array], Any], recall_at: Sequence[int]) -> Scores:
        return Scores(
            map_at_r=float(statistic(self.average_precision)),
            precision_at_1=float(statistic(self.first_match == 1)),
            r_precision=float(statistic(self.r_precision)),
            mrr=float(statistic(1 / self.first_match)),
            recall={k: float(statistic(self.first_match <= k)) for k in recall_at},
            queries=len(self.rows),
        )


def score_retrieval(
    vectors: Array,
    labels: Array,
    *,
    geometry: Manifold = SPHERE,
    reranker: Reranker | None = None,
    queries: Array | None = None,
    gallery: Array | None = None,
    max_r: int | None = None,
    recall_at: Sequence[int] = RECALL_AT,
) -> Scores:
    """The means of `score_queries`, for one labelling and one reranker."""
    ((scores,),) = score_queries(
        vectors, [labels], [reranker], geometry=geometry, queries=queries, gallery=gallery, max_r=max_r
    )
    return scores.mean(recall_at)


def score_queries(
    vectors: Array,
    labellings: Sequence[Array],
    rerankers: Sequence[Reranker | None],
    *,
    geometry: Manifold = SPHERE,
    queries: Array | None = None,
    gallery: Array | None = None,
    max_r: int | None = None,
) -> list[list[QueryScores]]:
    """Rank the gallery once for each query, and score it for each reranker and, within that, each labelling.

    `queries` and `gallery` are row numbers, and default to all rows. A query never finds itself, and one
    with no possible match is left out. `max_r` caps R, for MAP@min(R, max_r).
    """
    everything = np.arange(len(vectors))
    queries, gallery = (everything if rows is None else rows for rows in (queries, gallery))
    place = np.full(len(vectors), -1)
    place[gallery] = np.arange(len(gallery))
    judges = [_Judge(labels, gallery, place >= 0, max_r) for labels in labellings]
    if not all(judge.r[queries].any() for judge in judges):
        raise InputError("No two pictures share a label, so there is nothing to score.")
    deepest_r = np.max([judge.r for judge in judges], axis=0)
    queries = queries[deepest_r[queries] > 0]
    candidates = vectors[gallery]
    shortlist = max(each.shortlist if each else 1 for each in rerankers)
    results = np.zeros((len(rerankers), len(judges), 3, len(queries)))
    rows = _similarities(vectors, queries, candidates, geometry)
    for number, (query, similarity) in enumerate(zip(queries, rows, strict=True)):
        if place[query] >= 0:
            similarity[place[query]] = -np.inf
        depth = min(max(deepest_r[query], shortlist), len(gallery) - int(place[query] >= 0))
        nearest = np.argpartition(-similarity, depth - 1)[:depth]
        nearest = nearest[np.argsort(-similarity[nearest])]
        for reranker, of_reranker in zip(rerankers, results, strict=True):
            top = nearest
            if reranker:
                listed = candidates[nearest[: reranker.shortlist]]
                top = nearest[rerank(vectors[query], listed, similarity[nearest], reranker)[0]]
            for judge, result in zip(judges, of_reranker, strict=True):
                if judge.r[query]:
                    result[:, number] = judge.score(query, top, similarity)
    return [
        [
            QueryScores(queries, *result).take(judge.r[queries] > 0)
            for judge, result in zip(judges, of_reranker, strict=True)
        ]
        for of_reranker in results
    ]


class _Judge:
    """Scores rankings of the gallery by one labelling."""

    def __init__(self, labels: Array, gallery: Array, is_in_gallery: Array, max_r: int | None) -> None:
        self._classes = np.unique(labels, return_inverse=True)[1]
        self._gallery_classes = self._classes[gallery]
        matches = np.bincount(self._gallery_classes, minlength=len(labels))[self._classes] - is_in_gallery
        self.r = np.minimum(matches, max_r or len(gallery))

    def score(self, query: int, top: Array, similarity: Array) -> tuple[float, float, int]:
        """The average precision at R, the R-precision and the rank of the first match."""
        wanted, r = self._classes[query], self.r[query]
        ranks = np.flatnonzero(self._gallery_classes[top] == wanted) + 1
        if len(ranks):
            first = ranks[0]
        else:
            best_match = similarity[self._gallery_classes == wanted].max()
            first = max(len(top), int(np.count_nonzero(similarity > best_match))) + 1
        ranks = ranks[ranks <= r]
        return (np.arange(1, len(ranks) + 1) / ranks).sum() / r, len(ranks) / r, first


def _similarities(vectors: Array, queries: Array, candidates: Array, geometry: Manifold) -> Iterator[Array]:
    size = max(1, _BLOCK_CELLS // len(candidates))
    for start in range(0, len(queries), size):
        yield from geometry.scores(vectors[queries[start : start + size]], candidates)
