"""A tree on the Poincaré disk, with the pictures on it."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from PIL.Image import Image

from hvdb.analysis.charts import draw_dots, new_chart, to_image
from hvdb.analysis.tree_map import Placed
from hvdb.arrays import Array, unit
from hvdb.geometry import lorentz
from hvdb.notions.heads import TreeHead
from hvdb.text import printable

THUMBNAIL_SIDE = 96
_NAMED_NODES = 60
_THUMBNAILS = 36


def draw_tree(
    head: TreeHead,
    points: Array,
    labels: Sequence[str] | None,
    title: str,
    thumbnail: Callable[[int], Image | None],
) -> Image:
    """Without labels, the dots have the colours of their top branches. `thumbnail` reads a row's picture."""
    placed = Placed(head, points)
    nodes = placed.nodes
    figure, axes = new_chart(title, disk=True, size=(13, 11))
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45))
    for node, place in nodes.items():
        if node:
            along = np.linspace(0, 1, 20)[:, None]
            geodesic = lorentz.centroids(np.hstack([along, 1 - along]), np.array([place, nodes[node[:-1]]]))
            axes.plot(*lorentz.to_ball(geodesic).T, color="#999", linewidth=0.6, zorder=1)
    draw_dots(figure, axes, placed.dots, labels or [path[0] for path in placed.leaves])
    for node, _ in placed.sizes.most_common(_NAMED_NODES):
        _name(axes, node[-1], lorentz.to_ball(nodes[node]), is_leaf=node in head.paths)
    shown: list[Array] = []
    for path, _ in Counter(placed.leaves).most_common(_THUMBNAILS):
        spot = 1.36 * unit(lorentz.to_ball(nodes[path]))
        has_room = all(np.linalg.norm(spot - other) > 0.15 for other in shown)
        if has_room and (picture := thumbnail(int(placed.shares[:, head.paths.index(path)].argmax()))):
            image = OffsetImage(np.asarray(picture), zoom=34 / max(picture.size))
            axes.add_artist(AnnotationBbox(image, (spot[0], spot[1]), frameon=False))
            shown.append(spot)
    return to_image(figure)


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
