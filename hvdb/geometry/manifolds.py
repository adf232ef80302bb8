"""The two kinds of space that points lie in. Whatever differs between them is here."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.geometry import ball
from hvdb.ports import Geometry, VectorSpec


class Manifold(Protocol):
    @property
    def name(self) -> Geometry: ...

    @property
    def has_directions(self) -> bool:
        """Whether scores are cosines. Only then can points be added, blended, re-ranked or projected."""

    @property
    def store_ranks_exactly(self) -> bool:
        """Whether the store's metric gives the order of `scores`, and not only one near it."""

    @property
    def best_score(self) -> float:
        """A point's score against itself."""

    def vector_spec(self, dim: int) -> VectorSpec: ...

    def from_features(self, features: Array) -> Array:
        """The points for a linear layer's output."""

    def normalise(self, vectors: Array) -> Array:
        """The points that stored or given vectors stand for."""

    def as_stored(self, vectors: Array) -> Array:
        """The vectors as the store will round them, so that projecting now or later gives the same."""

    def contains(self, lengths: Array) -> Array:
        """Which vectors of these lengths stand for a point."""

    def scores(self, queries: Array, points: Array) -> Array:
        """A row for each query. Higher is nearer."""

    def distances(self, points: Array) -> Array:
        """Between all pairs."""

    def flatten(self, points: Array) -> Array:
        """The points in two dimensions, for a chart."""


@dataclass(frozen=True)
class Sphere:
    """Unit vectors, compared by their cosine."""

    name: Geometry = "spherical"
    has_directions = True
    store_ranks_exactly = True
    best_score = 1.0

    def vector_spec(self, dim: int) -> VectorSpec:
        return VectorSpec(dim, "cosine")

    def from_features(self, features: Array) -> Array:
        return unit(features)

    def normalise(self, vectors: Array) -> Array:
        return unit(vectors)  # float16 leaves a stored vector's length a little off one

    def as_stored(self, vectors: Array) -> Array:
        return unit(vectors).astype(np.float16).astype(np.float32)

    def contains(self, lengths: Array) -> Array:
        return lengths > 0

    def scores(self, queries: Array, points: Array) -> Array:
        cosines: Array = queries @ points.T
        return cosines

    def distances(self, points: Array) -> Array:
        """‖x − y‖, which holds for vectors of any length."""
        squares = (points * points).sum(axis=1)
        distances: Array = np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))
        return distances

    def flatten(self, points: Array) -> Array:
        return _two_principal_components(points - points.mean(axis=0))


@dataclass(frozen=True)
class Ball:
    """The Poincaré ball of the points with c‖x‖² < 1, compared by minus their distance."""

    curvature: float
    clip_radius: float = ball.CLIP_RADIUS
    name: Geometry = "hyperbolic"
    has_directions = False
    store_ranks_exactly = False
    best_score = 0.0

    def vector_spec(self, dim: int) -> VectorSpec:
        # The Lorentz inner product would rank exactly, but HNSW cannot navigate it.
        return VectorSpec(dim, "euclid")

    def from_features(self, features: Array) -> Array:
        """exp₀(clip(v))."""
        return ball.exp0(ball.clip(features, self.clip_radius), self.curvature).astype(np.float32)

    def normalise(self, vectors: Array) -> Array:
        return vectors

    def as_stored(self, vectors: Array) -> Array:
        return vectors

    def contains(self, lengths: Array) -> Array:
        inside: Array = lengths * self.curvature**0.5 < 1
        return inside

    def scores(self, queries: Array, points: Array) -> Array:
        return -ball.pairwise_distance(queries, points, self.curvature)

    def distances(self, points: Array) -> Array:
        return ball.pairwise_distance(points, points, self.curvature)

    def flatten(self, points: Array) -> Array:
        """Flattened in the tangent space at the origin, and mapped into the unit disk."""
        tangent = ball.log0(points, self.curvature)
        flat = _two_principal_components(tangent)
        # Two of many dimensions keep little of a point's length, so the true range of depths is restored.
        deepest = np.linalg.norm(tangent, axis=1).max()
        deepest_flat = max(np.linalg.norm(flat, axis=1).max(), 1e-12)
        disk: Array = ball.exp0(flat * deepest / deepest_flat, self.curvature) * self.curvature**0.5
        return disk


SPHERE = Sphere()


def manifold_of(curvature: float | None, clip_radius: float = ball.CLIP_RADIUS) -> Manifold:
    """Models and notions are stored with a curvature, or with none for the sphere."""
    return Ball(curvature, clip_radius) if curvature else SPHERE


def _two_principal_components(points: Array) -> Array:
    covariance = np.atleast_2d(np.cov(points, rowvar=False, bias=True))
    _, weakest_first = np.linalg.eigh(covariance.reshape(points.shape[1], -1))
    axes = weakest_first[:, ::-1][:, :2]
    return np.pad(points @ axes, ((0, 0), (0, 2 - axes.shape[1])))
