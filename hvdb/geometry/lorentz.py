"""The hyperboloid of curvature −1. A point's first coordinate is its time."""

import numpy as np

from hvdb.arrays import Array


def lift(directions: Array, depth: float) -> Array:
    """The points at a distance of `depth` from the origin, along unit directions."""
    return np.column_stack([np.full(len(directions), np.cosh(depth)), np.sinh(depth) * directions])


def boost(direction: Array, length: float) -> Array:
    """The isometry that moves the origin by `length` along a unit direction."""
    matrix = np.eye(len(direction) + 1)
    matrix[0, 0] = np.cosh(length)
    matrix[0, 1:] = matrix[1:, 0] = np.sinh(length) * direction
    matrix[1:, 1:] += (np.cosh(length) - 1) * np.outer(direction, direction)
    return matrix


def to_ball(points: Array) -> Array:
    """The same points in the Poincaré ball."""
    in_ball: Array = points[..., 1:] / (1 + points[..., :1])
    return in_ball


def from_ball(points: Array) -> Array:
    points = points.astype(np.float64)
    squares = np.square(points).sum(axis=-1, keepdims=True)
    lifted: Array = np.concatenate([1 + squares, 2 * points], axis=-1) / (1 - squares)
    return lifted


def centroids(weights: Array, points: Array) -> Array:
    """For each row of weights, the weighted sum of the points, scaled back onto the hyperboloid."""
    sums = weights @ points
    scaled: Array = sums / np.sqrt(sums[..., :1] ** 2 - (sums[..., 1:] ** 2).sum(axis=-1, keepdims=True))
    return scaled


def distances(points: Array, others: Array) -> Array:
    """Between each of the points and each of the others."""
    return _arccosh(np.concatenate([points[:, :1], -points[:, 1:]], axis=1) @ others.T)


def gromov_products(points: Array, others: Array) -> Array:
    """How far the paths from the origin to each of the points and to each of the others run together."""
    shared: Array = (_arccosh(points[:, :1]) + _arccosh(others[:, 0]) - distances(points, others)) / 2
    return shared


def gromov_product(point: Array, others: Array) -> Array:
    shared: Array = gromov_products(point[None], others)[0]
    return shared


def _arccosh(values: Array) -> Array:
    angles: Array = np.arccosh(np.maximum(values, 1))
    return angles
