"""Charts, drawn with matplotlib and without its global state."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from hvdb.arrays import Array
from hvdb.geometry.manifolds import Manifold
from hvdb.text import printable

_NAMED_LABELS = 20


def to_image(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def scatter(points: Array, labels: Sequence[str] | None, geometry: Manifold, title: str) -> Image.Image:
    figure, axes = new_chart(title, disk=geometry.name == "hyperbolic")
    draw_dots(figure, axes, geometry.flatten(points), labels)
    return to_image(figure)


def new_chart(title: str, *, disk: bool, size: tuple[int, int] = (9, 7)) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size, dpi=120, layout="constrained")
    axes = figure.add_subplot(aspect="equal")
    axes.set_axis_off()
    axes.set_title(printable(title), parse_math=False)
    if disk:
        axes.add_patch(Circle((0, 0), 1, facecolor="#f4f4f6", edgecolor="#555"))
    return figure, axes


def draw_dots(figure: Figure, axes: Axes, places: Array, labels: Sequence[str] | None) -> None:
    x, y = places.T
    size = float(np.clip(20_000 / len(x), 4, 40))
    named = [label for label, _ in Counter(labels or ()).most_common(_NAMED_LABELS)]
    label_of = np.array(labels or [""] * len(x), dtype=object)
    rest = ~np.isin(label_of, named)
    axes.scatter(x[rest], y[rest], s=size, color="#bbb" if named else "C0", linewidths=0)
    dots = [
        axes.scatter(
            x[label_of == label],
            y[label_of == label],
            s=size,
            color=color,
            edgecolors="#0008",
            linewidths=0.4,
        )
        for label, color in zip(named, _palette(named), strict=True)
    ]
    if named:
        legend = figure.legend(
            dots, [printable(label)[:32] for label in named], loc="outside right center", frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def _palette(labels: Sequence[str]) -> list[str]:
    """Labels that are all names of colours are drawn in them."""
    names = [label.lower() for label in labels]
    if all(name in colors.CSS4_COLORS for name in names):
        return names
    return [colors.to_hex(colormaps["tab20"](2 * i % 20 + i // 10)) for i in range(len(labels))]
