"""A tree laid out on the Poincaré disk, with pictures on it. The layout is made for the eye."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.geometry import lorentz
from hvdb.geometry.manifolds import SPHERE
from hvdb.geometry.tree import Path, children_of
from hvdb.notions.heads import SEPARATOR, TreeHead
from hvdb.notions.notion import Notion
from hvdb.schema.hit import Hit
from hvdb.storage.base import Repository

SAMPLE_SIZE = 3000
_LEAF_DEPTH = 3.0  # shallower than in the notion, where the leaves would lie on the rim
_SCATTER = 0.02


@dataclass(frozen=True)
class TreeMap:
    """A tree and a sample of the assets, each with its place on the Poincaré disk: an x and a y.

    Attributes:
        nodes: Each node's names from the top down, with its place. The root comes first, and has no name.
        pictures: Each asset with its place, and its path as far down as the tree is sure, as a hit shows it.
            Its score says how sure that is, and the surest come first.
    """

    nodes: list[tuple[Path, tuple[float, float]]]
    pictures: list[tuple[Hit, Path, tuple[float, float]]]


class Placed:
    """Where a tree's nodes and some pictures go.

    Attributes:
        shares: For each picture, each leaf's share.
        leaves: Each picture's likeliest leaf.
        sizes: How many pictures each node holds.
        nodes: Each node's point on the hyperboloid.
        dots: Each picture's place on the disk, moved a little to part it from the others of its leaf.
    """

    def __init__(self, head: TreeHead, points: Array) -> None:
        self.shares = head.leaf_shares(points).astype(np.float64)
        self.leaves = [head.paths[leaf] for leaf in self.shares.argmax(axis=1)]
        self.sizes = Counter(path[:level] for path in self.leaves for level in range(1, len(path) + 1))
        self.nodes = _lay_out(head.paths, self.sizes)
        # A hyperbolic mean is drawn far in by a faint share of a distant leaf, so those count for less here.
        leaf_points = np.array([self.nodes[path] for path in head.paths])
        places = lorentz.to_ball(lorentz.centroids(self.shares**2, leaf_points))
        self.dots = places + _scatter(self.shares, head.space.looks(points))


def tree_map(repository: Repository, notion: Notion, where: Filter) -> TreeMap:
    if not isinstance(notion.head, TreeHead):
        raise InputError(f"The notion {notion.name!r} is not a tree.")
    sample = repository.sample(SAMPLE_SIZE, where, payload=True)
    if not sample.ids:
        return TreeMap(_on_disk(_lay_out(notion.tree, Counter())), [])
    points = notion.project(sample.embeddings)
    placed, paths = Placed(notion.head, points), notion.head.sure_paths(points)
    hits = map(repository.to_hit, sample.ids, sample.payloads)
    rows = zip(hits, placed.shares.max(axis=1).tolist(), paths, placed.dots, strict=True)
    pictures = [
        (hit.scored(share, SEPARATOR.join(path) or None), path, _pair(dot)) for hit, share, path, dot in rows
    ]
    return TreeMap(_on_disk(placed.nodes), sorted(pictures, key=lambda picture: -picture[0].score))


def map_of_named(hits: Sequence[Hit], paths: Sequence[Path], embeddings: Array) -> TreeMap:
    """Each picture beside the node that names it."""
    sizes = Counter(path[:level] for path in paths for level in range(1, len(path) + 1))
    nodes = _lay_out(sorted(sizes.keys() - children_of(list(sizes)).keys()) or [()], sizes)
    members = np.eye(len(nodes))[list(map(list(nodes).index, paths))]
    dots = lorentz.to_ball(members @ np.array(list(nodes.values()))) + _scatter(members, embeddings)
    pictures = [
        (hit.scored(hit.score, SEPARATOR.join(path) or None), path, _pair(dot))
        for hit, path, dot in zip(hits, paths, dots, strict=True)
    ]
    return TreeMap(_on_disk(nodes), sorted(pictures, key=lambda picture: -picture[0].score))


def _on_disk(nodes: dict[Path, Array]) -> list[tuple[Path, tuple[float, float]]]:
    return [(path, _pair(lorentz.to_ball(point))) for path, point in nodes.items()]


def _pair(place: Array) -> tuple[float, float]:
    return round(float(place[0]), 5), round(float(place[1]), 5)


def _lay_out(paths: Sequence[Path], sizes: Counter[Path]) -> dict[Path, Array]:
    """Each node in the middle of a sector, which is the wider the more leaves and pictures it holds."""
    children, levels, leaves = children_of(paths), max(map(len, paths)), set(paths)
    widths: dict[Path, float] = {}
    for path in paths:
        for level in range(len(path) + 1):
            widths[path[:level]] = widths.get(path[:level], 0) + 0.2 + sizes[path] ** 0.33
    nodes: dict[Path, Array] = {}

    def place(node: Path, start: float) -> None:
        angle = 2 * np.pi * (start + widths[node] / 2) / widths[()]
        depth = _LEAF_DEPTH * (1 if node in leaves else 0.8 * len(node) / levels) if node else 0
        nodes[node] = lorentz.lift(np.array([[np.cos(angle), np.sin(angle)]]), depth)[0]
        for child in children.get(node, ()):
            place(child, start)
            start += widths[child]

    place((), 0)
    return nodes


def _scatter(shares: Array, looks: Array) -> Array:
    """A small step for each dot, by how its look differs from the mean look of its leaves."""
    means = shares @ (shares.T @ looks / (shares.sum(axis=0)[:, None] + 1e-9))
    flat = SPHERE.flatten(looks - means)
    steps: Array = _SCATTER * np.tanh(flat / max(float(flat.std()), 1e-9))
    return steps
