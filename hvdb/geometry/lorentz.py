"""The hyperboloid of curvature −1. A point's first coordinate is its time."""

import numpy as np

from hvdb.arrays import Array


def lift(directions: Array, depth: float) -> Array:
    """The points at a distance of `depth` from the origin, along unit directions."""
    return np.column_stack([np.full(len(directions), np.cosh(depth)), np.sinh(depth) * directions])


def centroids(weights: Array, points: Array) -> Array:
    """For each row of weights, the weighted sum of the points, scaled back onto the hyperboloid."""
    sums = weights @ points
    scaled: Array = sums / np.sqrt(sums[:, :1] ** 2 - (sums[:, 1:] ** 2).sum(axis=1, keepdims=True))
    return scaled


def gromov_product(point: Array, others: Array) -> Array:
    """How far the paths from the origin to `point` and to each other run together."""
    apart = _arccosh(others[:, 0] * point[0] - others[:, 1:] @ point[1:])
    shared: Array = (_arccosh(point[0]) + _arccosh(others[:, 0]) - apart) / 2
    return shared


def _arccosh(values: Array) -> Array:
    angles: Array = np.arccosh(np.maximum(values, 1))
    return angles
