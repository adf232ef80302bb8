"""Hyperbolic re-ranking of a shortlist: arrays in, scores out.

Unit vectors mapped into hyperbolic space all lie at one depth, where the hyperbolic order is the cosine
order. So each point moves to the centroid of its neighbours, which sinks toward the origin where they
disagree. The score is the depth at which two points' paths from the origin part.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hvdb.arrays import Array, first_equal_rows, unit
from hvdb.geometry import lorentz

SHORTLIST = 200  # the cost is quadratic in this


class Reranker(Protocol):
    @property
    def shortlist(self) -> int: ...

    def __call__(self, query: Array, candidates: Array) -> Array: ...


def neighbour_weights(directions: Array, neighbours: int, decay: float) -> Array:
    """For each row, the weight rank^−decay on each of its nearest rows, itself first."""
    similarity = directions @ directions.T
    rows, weights = np.arange(len(directions)), np.zeros((len(directions), len(directions)))
    for rank in range(1, min(neighbours, len(directions)) + 1):  # a few passes beat sorting each row
        nearest = similarity.argmax(axis=1)
        weights[rows, nearest], similarity[rows, nearest] = rank**-decay, -np.inf
    return weights


@dataclass(frozen=True)
class HyperbolicReranker:
    neighbours: int = 8
    decay: float = 0.5
    depth: float = 1.45
    own_share: float = 0.3
    shortlist: int = SHORTLIST
    copy_cosine: float = np.inf  # from here on, the nearest may be the query's original, and stays first

    def __call__(self, query: Array, candidates: Array) -> Array:
        """A score from 0 to 1 for each candidate."""
        directions = unit(np.vstack([query, candidates]).astype(np.float64))
        points = lorentz.lift(directions, self.depth)
        centroids = lorentz.centroids(neighbour_weights(directions, self.neighbours, self.decay), points)
        together = lorentz.gromov_product(centroids[0], centroids[1:])
        alone = lorentz.gromov_product(points[0], points[1:])
        scores: Array = ((1 - self.own_share) * together + self.own_share * alone) / self.depth
        if directions[0] @ directions[1] >= self.copy_cosine:
            scores[0] = max(scores[0], alone[0] / self.depth, scores[1:].max(initial=0) + 1e-6)
        return scores


def default_reranker(*, has_notion: bool) -> HyperbolicReranker:
    """In a notion's space, pictures that are no copies come as near as copies do."""
    return HyperbolicReranker() if has_notion else HyperbolicReranker(copy_cosine=0.85)


def rerank(query: Array, candidates: Array, cosines: Array, reranker: Reranker) -> tuple[Array, Array]:
    """A new order for candidates sorted by cosine, and scores that never rise along it.

    Past the shortlist the cosine order stays, with the scores lowered as far as needed.
    """
    shortlist = candidates[: reranker.shortlist]
    scores = reranker(query, shortlist)[first_equal_rows(shortlist)]
    order = np.argsort(-scores, kind="stable")
    tail = cosines[reranker.shortlist :]
    if len(tail):
        tail = np.minimum(tail - max(0, tail[0] - scores.min()), scores.min())
    return np.concatenate([order, np.arange(len(order), len(cosines))]), np.concatenate([scores[order], tail])
