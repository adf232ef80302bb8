"""A tree in hyperbolic space, and the space of the pictures that are placed on it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.geometry import lorentz
from hvdb.ports import Geometry, VectorSpec

Path = tuple[str, ...]  # the names from the top of the tree down to a node

STEP = 0.75  # from a node to its child
MAX_DEPTH = 7.5  # further out, float32 cannot tell the points of the ball apart
LOOK_SHARE = 0.3  # of the cosine between two looks, beside the share of the path that they have in common
_MAX_SPREAD = 512  # more siblings than this keep their random directions


def children_of(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """For the root, (), and every other inner node, its children in the order of the paths."""
    children: dict[Path, dict[Path, None]] = defaultdict(dict)
    for path in paths:
        for level in range(len(path)):
            children[path[:level]][path[: level + 1]] = None
    return {parent: list(each) for parent, each in children.items()}


def place_leaves(paths: Sequence[Path], dim: int, seed: int, step: float = STEP) -> Array:
    """Each leaf's point on the hyperboloid. The root is at the origin, and siblings leave their parent
    in directions that are far apart.

    A leaf above the lowest level has a longer last edge, as a centroid would otherwise favour the deep ones.
    """
    levels = max(map(len, paths))
    step = min(step, MAX_DEPTH / levels)
    children, random = children_of(paths), np.random.default_rng(seed)
    leaves: dict[Path, Array] = {}

    def place_below(parent: Path, frame: Array, back: Array) -> None:
        directions = spread_directions(len(children[parent]), back, random)
        for child, direction in zip(children[parent], directions, strict=True):
            if child in children:
                place_below(child, frame @ lorentz.boost(direction, step), -direction[None])
            else:
                leaves[child] = frame @ lorentz.lift(direction[None], step * (levels - len(parent)))[0]

    place_below((), np.eye(dim + 1), np.empty((0, dim)))
    return np.array([leaves[path] for path in paths])


def spread_directions(count: int, taken: Array, random: np.random.Generator) -> Array:
    """Unit vectors that have repelled each other, and those that are `taken`."""
    directions = unit(random.standard_normal((count, taken.shape[1])))
    if count > _MAX_SPREAD or count + len(taken) < 2:
        return directions
    for stride in np.linspace(0.5, 0.01, 40):
        others = np.vstack([directions, taken])
        cosines = directions @ others.T
        np.fill_diagonal(cosines, -np.inf)
        push = np.exp(10 * (cosines - cosines.max(axis=1, keepdims=True))) @ others
        sideways = push - directions * (push * directions).sum(axis=1, keepdims=True)
        directions = unit(directions - stride * unit(sideways))
    return directions


@dataclass(frozen=True)
class TreeSpace:
    """A point is a place in the Poincaré ball of curvature −1, followed by a unit vector, the look.

    The score is how far two places' paths from the root run together, as a share of the leaves' depth, plus
    a part of the looks' cosine, which orders the pictures of one leaf. The look also keeps the store's
    Euclidean order near the true one.
    """

    ball_dim: int
    depth: float
    name: Geometry = "hyperbolic"
    has_directions = False
    store_ranks_exactly = False
    best_score = 1.0

    def join(self, places: Array, looks: Array) -> Array:
        """The points for places on the hyperboloid, and unit looks."""
        return np.concatenate([lorentz.to_ball(places), looks], axis=-1).astype(np.float32)

    def looks(self, points: Array) -> Array:
        return points[..., self.ball_dim :]

    def vector_spec(self, dim: int) -> VectorSpec:
        return VectorSpec(dim, "euclid")

    def from_features(self, features: Array) -> Array:
        """With no leaves to go by, a picture is at the root."""
        root = np.eye(1, self.ball_dim + 1)[0]
        return self.join(np.broadcast_to(root, (*features.shape[:-1], len(root))), unit(features))

    def normalise(self, vectors: Array) -> Array:
        return vectors

    def as_stored(self, vectors: Array) -> Array:
        return vectors

    def contains(self, lengths: Array) -> Array:
        return lengths < 2**0.5

    def scores(self, queries: Array, points: Array) -> Array:
        shared = lorentz.gromov_products(self._places(queries), self._places(points)) / self.depth
        cosines = queries[:, self.ball_dim :] @ points[:, self.ball_dim :].T
        scores: Array = (shared + LOOK_SHARE * cosines) / (1 + LOOK_SHARE)
        return scores

    def distances(self, points: Array) -> Array:
        """Between the places."""
        return lorentz.distances(self._places(points), self._places(points))

    def flatten(self, points: Array) -> Array:
        """Each place at its true depth, in the direction of its first two coordinates."""
        places = points[:, : self.ball_dim]
        disk: Array = unit(places[:, :2]) * np.linalg.norm(places, axis=1, keepdims=True)
        return disk

    def _places(self, points: Array) -> Array:
        return lorentz.from_ball(points[:, : self.ball_dim])
