"""Ordering a shortlist so that near twins do not follow one another."""

import numpy as np

from hvdb.arrays import Array
from hvdb.geometry.manifolds import Manifold
from hvdb.geometry.rerank import SHORTLIST

_STRENGTH = 1.15
_SHARPNESS = 2


def varied(geometry: Manifold, points: Array, scores: Array) -> tuple[Array, Array]:
    """A new order for points sorted by score, and scores that never rise along it.

    This is maximal marginal relevance: each loses by how like it is to a better one. Both the likeness and
    the loss are measured against the shortlist's own spread, so one setting serves pictures and texts.
    """
    count = min(len(points), SHORTLIST)
    if count < 3:
        return np.arange(len(points)), scores
    likeness = geometry.scores(points[:count], points[:count])
    usual = np.median(likeness[np.triu_indices(count, 1)])
    twinship = ((likeness - usual) / max(geometry.best_score - usual, 1e-6)).clip(0, 1) ** _SHARPNESS
    losses = _STRENGTH * (scores[0] - scores[count - 1]) * twinship
    left, order, kept = scores[:count].astype(float), [], []
    for _ in range(count):
        order.append(best := int(left.argmax()))
        kept.append(left[best])
        left = np.minimum(left, scores[:count] - losses[best])
        left[best] = -np.inf
    tail = scores[count:] - (scores[count - 1] - kept[-1])
    return np.concatenate([order, np.arange(count, len(points))]).astype(int), np.concatenate([kept, tail])
