"""What a notion may do after its matrix. Both heads start from soft labels: a share for each prompt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hvdb.arrays import Array, softmax, unit
from hvdb.geometry import lorentz
from hvdb.geometry.tree import Path, TreeSpace, children_of

SURE = 0.75  # the share that a node of a tree needs, to be named in a picture's path
SEPARATOR = " > "


@dataclass(frozen=True, eq=False)
class Head:
    """Draws each picture toward the typical pictures of its prompts.

    With u = unit(features), the point is unit(u + softmax(u @ weights + bias) @ anchors). The prompts come
    first among the classes. After them come any labels that match no prompt.
    """

    weights: Array
    bias: Array
    anchors: Array  # a row for each class

    def shares(self, directions: Array) -> Array:
        return softmax(directions @ self.weights + self.bias)

    def __call__(self, features: Array) -> Array:
        directions = unit(features)
        return unit(directions + self.shares(directions) @ self.anchors)

    @property
    def dim(self) -> int:
        return len(self.weights)

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "bias": self.bias, "anchors": self.anchors}

    def is_sound(self, features: int, prompts: int) -> bool:
        return self._has_classes(features, prompts) and self.anchors.shape[1] == features

    def _has_classes(self, features: int, least: int) -> bool:
        classes = self.bias.size
        return (
            (self.weights.shape, self.bias.shape) == ((features, classes), (classes,))
            and self.anchors.ndim == 2
            and len(self.anchors) == classes >= least > 0
        )


@dataclass(frozen=True, eq=False)
class TreeHead(Head):
    """Puts each picture at the centroid of the leaves, weighted by its shares.

    A picture that hesitates between two siblings sinks toward their parent. The anchors are the leaves'
    points in the Poincaré ball.
    """

    paths: tuple[Path, ...]

    def __call__(self, features: Array) -> Array:
        looks = unit(features)
        places = lorentz.centroids(self.shares(looks).astype(np.float64), self._leaves)
        return self.space.join(places, looks)

    @property
    def dim(self) -> int:
        return len(self.weights) + self.space.ball_dim

    @cached_property
    def space(self) -> TreeSpace:
        return TreeSpace(self.anchors.shape[1], float(np.arccosh(self._leaves[:, 0].max())))

    def leaf_shares(self, points: Array) -> Array:
        return self.shares(self.space.looks(points))

    def sure_paths(self, points: Array) -> list[Path]:
        """For each point, the deepest node that holds most of its shares. That may be the root, ()."""
        shares = self.leaf_shares(points)
        found: list[Path] = [()] * len(points)
        for node, leaves in self._leaves_under.items():  # parents come before their children
            for row in np.flatnonzero(shares[:, leaves].sum(axis=1) >= SURE):
                found[row] = node
        return found

    def is_sound(self, features: int, prompts: int) -> bool:
        if not (self._has_classes(features, prompts) and len(self.anchors) == len(self.paths) == prompts):
            return False
        lengths = np.linalg.norm(self.anchors, axis=1)
        are_leaves = len(set(self.paths) - {(), *children_of(self.paths)}) == prompts
        return bool(are_leaves and self.anchors.shape[1] > 1 and 0 < lengths.max() < 1)

    @cached_property
    def _leaves(self) -> Array:
        return lorentz.from_ball(self.anchors)

    @cached_property
    def _leaves_under(self) -> dict[Path, list[int]]:
        under: dict[Path, list[int]] = {}
        for leaf, path in enumerate(self.paths):
            for level in range(1, len(path) + 1):
                under.setdefault(path[:level], []).append(leaf)
        return under
