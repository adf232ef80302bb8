"""Retrieval metrics, computed in blocks of queries so that memory stays linear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.geometry.manifolds import SPHERE, Manifold
from hvdb.geometry.rerank import Reranker, rerank

RECALL_AT = (1, 2, 4, 8, 10)
_BLOCK_CELLS = 1 << 23


@dataclass(frozen=True)
class Scores:
    """Means over the queries, from 0 to 1. R is the number of a query's matches."""

    map_at_r: float
    precision_at_1: float
    r_precision: float
    mrr: float
    recall: dict[int, float]  # the share of queries with a match among the first K
    queries: int

    def columns(self) -> dict[str, float]:
        named = {
            "MAP@R": self.map_at_r,
            "P@1": self.precision_at_1,
            "R-prec": self.r_precision,
            "MRR": self.mrr,
        }
        return named | {f"R@{k}": share for k, share in self.recall.items()}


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
    """Rank the gallery for each query: by cosine for unit vectors, or by distance in a ball.

    `queries` and `gallery` are row numbers, and default to all rows. A query never finds itself, and one
    with no possible match is left out. `max_r` caps R, for MAP@min(R, max_r).
    """
    classes = np.unique(labels, return_inverse=True)[1]
    everything = np.arange(len(vectors))
    queries, gallery = (everything if rows is None else rows for rows in (queries, gallery))
    place = np.full(len(vectors), -1)
    place[gallery] = np.arange(len(gallery))
    matches = np.bincount(classes[gallery], minlength=len(vectors))[classes] - (place >= 0)
    queries = queries[matches[queries] > 0]
    if not len(queries):
        raise InputError("No two points share a label, so there is nothing to score.")
    candidates, candidate_classes = vectors[gallery], classes[gallery]
    results = np.empty((len(queries), 3))
    rows = _similarities(vectors, queries, candidates, geometry)
    for result, query, similarity in zip(results, queries, rows, strict=True):
        if place[query] >= 0:
            similarity[place[query]] = -np.inf
        r = min(matches[query], max_r or len(gallery))
        depth = min(max(r, reranker.shortlist if reranker else 1), len(gallery) - int(place[query] >= 0))
        top = np.argpartition(-similarity, depth - 1)[:depth]
        top = top[np.argsort(-similarity[top])]
        if reranker:
            shortlist = candidates[top[: reranker.shortlist]]
            order, _ = rerank(vectors[query], shortlist, similarity[top], reranker)
            top = top[order]
        ranks = np.flatnonzero(candidate_classes[top] == classes[query]) + 1
        if len(ranks):
            first = ranks[0]
        else:
            best_match = similarity[candidate_classes == classes[query]].max()
            first = max(depth, np.count_nonzero(similarity > best_match)) + 1
        ranks = ranks[ranks <= r]
        result[:] = (np.arange(1, len(ranks) + 1) / ranks).sum() / r, len(ranks) / r, first
    average_precision, r_precision, first_match = results.T
    return Scores(
        map_at_r=float(average_precision.mean()),
        precision_at_1=float((first_match == 1).mean()),
        r_precision=float(r_precision.mean()),
        mrr=float((1 / first_match).mean()),
        recall={k: float((first_match <= k).mean()) for k in recall_at},
        queries=len(queries),
    )


def _similarities(vectors: Array, queries: Array, candidates: Array, geometry: Manifold) -> Iterator[Array]:
    size = max(1, _BLOCK_CELLS // len(candidates))
    for start in range(0, len(queries), size):
        yield from geometry.scores(vectors[queries[start : start + size]], candidates)
