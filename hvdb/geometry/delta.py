"""Gromov's δ: how far a set of points is from being a tree."""

from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.geometry.manifolds import SPHERE, Manifold

SAMPLE_SIZE = 2000
_RELATIVE_DELTA_OF_THE_BALL = 0.144


@dataclass(frozen=True)
class Hyperbolicity:
    """How tree-like a set of points is.

    Attributes:
        relative_delta: Gromov's δ over half the diameter: 0 for a tree, and up to 1.
        deviation: Its standard deviation between samples.
        curvature: The curvature that suits the points. None for a tree, which no finite one matches.
    """

    relative_delta: float
    deviation: float
    curvature: float | None


def gromov_delta(distances: Array) -> float:
    """δ from the first point as the base, in n² memory."""
    products = ((distances[0][:, None] + distances[0] - distances) / 2).astype(np.float32)
    # The matrix is symmetric, so each row needs only the rows from itself on.
    return max(
        float((np.minimum(row, products[i:]).max(axis=1) - row[i:]).max()) for i, row in enumerate(products)
    )


def hyperbolicity(
    points: Array, geometry: Manifold = SPHERE, *, samples: int = 3, seed: int = 0
) -> Hyperbolicity:
    """Averaged over samples of the points."""
    if len(points) < 4:
        raise InputError(f"Gromov's δ needs at least 4 assets, and there are {len(points)}.")
    random = np.random.default_rng(seed)
    relative = []
    for _ in range(samples):
        sample = points[random.permutation(len(points))[:SAMPLE_SIZE]].astype(np.float64)
        distances = geometry.distances(sample)
        relative.append(2 * gromov_delta(distances) / max(float(distances.max()), 1e-6))
    mean = float(np.mean(relative))
    curvature = (_RELATIVE_DELTA_OF_THE_BALL / mean) ** 2 if mean > 1e-4 else None
    return Hyperbolicity(mean, float(np.std(relative)), curvature)


def suggest_curvature(points: Array, seed: int) -> float:
    """The suggestion, held to where float32 can still tell clipped points from the boundary."""
    return min(hyperbolicity(points, seed=seed).curvature or np.inf, 2.0)
