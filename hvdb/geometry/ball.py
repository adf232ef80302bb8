"""The Poincaré ball: the points with c‖x‖² < 1. Computed in float64, along the last axis."""

import numpy as np

from hvdb.arrays import Array

CURVATURE = 0.1
CLIP_RADIUS = 2.3
BOUNDARY_GAP = 1e-5
_TINY = 1e-15


def _length(x: Array) -> Array:
    length: Array = np.maximum(np.linalg.norm(np.asarray(x, np.float64), axis=-1, keepdims=True), _TINY)
    return length


def clip(v: Array, radius: float) -> Array:
    clipped: Array = v * np.minimum(1, radius / _length(v))
    return clipped


def keep_inside(x: Array, c: float) -> Array:
    return clip(x, (1 - BOUNDARY_GAP) / c**0.5)


def exp0(v: Array, c: float) -> Array:
    scaled = c**0.5 * _length(v)
    return keep_inside(v * np.tanh(scaled) / scaled, c)


def log0(x: Array, c: float) -> Array:
    x = keep_inside(x, c)
    scaled = c**0.5 * _length(x)
    tangent: Array = x * np.arctanh(scaled) / scaled
    return tangent


def mobius_add(x: Array, y: Array, c: float) -> Array:
    x, y = keep_inside(x, c), keep_inside(y, c)
    xy, xx, yy = ((a * b).sum(axis=-1, keepdims=True) for a, b in ((x, y), (x, x), (y, y)))
    numerator = (1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y
    return keep_inside(numerator / np.maximum(1 + 2 * c * xy + c**2 * xx * yy, _TINY), c)


def pairwise_distance(x: Array, y: Array, c: float) -> Array:
    """(2/√c) artanh(√c ‖−x ⊕ y‖) for all pairs of rows. The arsinh form needs only inner products."""
    x, y = keep_inside(x, c), keep_inside(y, c)
    xx, yy = (x * x).sum(axis=1)[:, None], (y * y).sum(axis=1)
    squared_gap = np.maximum(xx + yy - 2 * x @ y.T, 0)
    distance: Array = 2 / c**0.5 * np.arcsinh(np.sqrt(c * squared_gap / (1 - c * xx) / (1 - c * yy)))
    return distance


def share_on_radius(x: Array, c: float, radius: float) -> float:
    """The share of points that clipping holds back. Among those, the order is that of the cosine."""
    return float(np.mean(_length(log0(x, c)) >= 0.999 * radius))
