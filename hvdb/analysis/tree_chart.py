"""A tree on the Poincaré disk, with the pictures on it."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from PIL.Image import Image

from hvdb.analysis.charts import draw_dots, new_chart, to_image
from hvdb.arrays import Array, unit
from hvdb.geometry import lorentz
from hvdb.geometry.manifolds import SPHERE
from hvdb.geometry.tree import Path, children_of
from hvdb.notions.heads import TreeHead
from hvdb.text import printable

THUMBNAIL_SIDE = 96
_LEAF_DEPTH = 3.0  # shallower than in the notion, where the leaves would lie on the rim
_NAMED_NODES = 60
_THUMBNAILS = 36
_SCATTER = 0.02


def draw_tree(
    head: TreeHead,
    points: Array,
    labels: Sequence[str] | None,
    title: str,
    thumbnail: Callable[[int], Image | None],
) -> Image:
    """Without labels, the dots have the colours of their top branches. `thumbnail` reads a row's picture."""
    shares = head.leaf_shares(points).astype(np.float64)
    leaves = [head.paths[leaf] for leaf in shares.argmax(axis=1)]
    sizes = Counter(path[:level] for path in leaves for level in range(1, len(path) + 1))
    nodes = _lay_out(head.paths, sizes)
    figure, axes = new_chart(title, disk=True, size=(13, 11))
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45))
    for node, place in nodes.items():
        if node:
            along = np.linspace(0, 1, 20)[:, None]
            geodesic = lorentz.centroids(np.hstack([along, 1 - along]), np.array([place, nodes[node[:-1]]]))
            axes.plot(*lorentz.to_ball(geodesic).T, color="#999", linewidth=0.6, zorder=1)
    # A hyperbolic mean is drawn far in by a faint share of a distant leaf, so those count for less here.
    places = lorentz.to_ball(lorentz.centroids(shares**2, np.array([nodes[path] for path in head.paths])))
    looks = SPHERE.flatten(head.space.looks(points) - _leaf_means(shares, head.space.looks(points)))
    dots = places + _SCATTER * np.tanh(looks / max(float(looks.std()), 1e-9))
    draw_dots(figure, axes, dots, labels or [path[0] for path in leaves])
    for node, _ in sizes.most_common(_NAMED_NODES):
        _name(axes, node[-1], lorentz.to_ball(nodes[node]), is_leaf=node in head.paths)
    shown: list[Array] = []
    for path, _ in Counter(leaves).most_common(_THUMBNAILS):
        spot = 1.36 * unit(lorentz.to_ball(nodes[path]))
        has_room = all(np.linalg.norm(spot - other) > 0.15 for other in shown)
        if has_room and (picture := thumbnail(int(shares[:, head.paths.index(path)].argmax()))):
            image = OffsetImage(np.asarray(picture), zoom=34 / max(picture.size))
            axes.add_artist(AnnotationBbox(image, (spot[0], spot[1]), frameon=False))
            shown.append(spot)
    return to_image(figure)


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
        depth = _LEAF_DEPTH * (1 if node in leaves else 0.8 * len(node) / levels)
        nodes[node] = lorentz.lift(np.array([[np.cos(angle), np.sin(angle)]]), depth)[0]
        for child in children.get(node, ()):
            place(child, start)
            start += widths[child]

    place((), 0)
    return nodes


def _leaf_means(shares: Array, looks: Array) -> Array:
    """For each picture, the mean look of its leaves. What differs from that spreads the dots of one leaf."""
    means: Array = shares @ (shares.T @ looks / (shares.sum(axis=0)[:, None] + 1e-9))
    return means


def _name(axes: Axes, name: str, place: Array, *, is_leaf: bool) -> None:
    text = printable(name)
    if not is_leaf:
        box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
        axes.text(place[0], place[1], text[:24], size=8, ha="center", bbox=box, parse_math=False)
        return
    x, y = 1.01 * unit(place)
    degrees = float(np.degrees(np.arctan2(y, x)))
    axes.text(
        x,
        y,
        text[:20],
        size=7,
        rotation=degrees if x > 0 else degrees + 180,
        rotation_mode="anchor",
        ha="left" if x > 0 else "right",
        va="center",
        parse_math=False,
    )
