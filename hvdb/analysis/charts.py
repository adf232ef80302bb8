"""Charts, drawn with matplotlib and without its global state."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from hvdb.arrays import Array
from hvdb.geometry import ball
from hvdb.text import printable
from hvdb.training.settings import TrainReport

_NAMED_LABELS = 20


def to_image(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def training_curve(report: TrainReport) -> Image.Image:
    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, recall = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    loss.plot(range(1, len(report.losses) + 1), report.losses)
    loss.set(xlabel="step", title="Loss")
    steps = [each.step for each in report.evaluations]
    recall.plot(steps, [100 * each.head[1] for each in report.evaluations], "o-", label="head")
    recall.plot(steps, [100 * each.encoder[1] for each in report.evaluations], "o-", label="encoder")
    recall.axhline(
        100 * report.evaluations[0].encoder[1], color="grey", linestyle=":", label="frozen backbone"
    )
    recall.set(xlabel="step", title="Held-out Recall@1, %")
    recall.legend()
    return to_image(figure)


def flatten(points: Array, curvature: float | None) -> Array:
    """The two principal components. A ball is flattened in its tangent space, into the unit disk."""
    if not curvature:
        points = points - points.mean(axis=0)
    tangent = ball.log0(points, curvature) if curvature else points
    axes = np.linalg.eigh(np.cov(tangent, rowvar=False, bias=True).reshape(tangent.shape[1], -1))[1][:, ::-1][
        :, :2
    ]
    flat: Array = np.pad(tangent @ axes, ((0, 0), (0, 2 - axes.shape[1])))
    if not curvature:
        return flat
    # Two of many dimensions keep little of a point's length; stretch them back to the true range of depths.
    stretch = np.linalg.norm(tangent, axis=1).max() / max(np.linalg.norm(flat, axis=1).max(), 1e-12)
    disk: Array = ball.exp0(flat * stretch, curvature) * curvature**0.5
    return disk


def scatter(points: Array, labels: Sequence[str] | None, curvature: float | None, title: str) -> Image.Image:
    x, y = flatten(points, curvature).T
    figure = Figure(figsize=(9, 7), dpi=120, layout="constrained")
    axes = figure.add_subplot(aspect="equal")
    axes.set_axis_off()
    axes.set_title(printable(title), parse_math=False)
    if curvature:
        axes.add_patch(Circle((0, 0), 1, facecolor="#f4f4f6", edgecolor="#555"))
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
    return to_image(figure)


def _palette(labels: Sequence[str]) -> list[str]:
    """Labels that are all names of colours are drawn in them."""
    names = [label.lower() for label in labels]
    if all(name in colors.CSS4_COLORS for name in names):
        return names
    return [colors.to_hex(colormaps["tab20"](2 * i % 20 + i // 10)) for i in range(len(labels))]
