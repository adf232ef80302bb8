"""What a training run can be told, and what it reports. Importing this does not import torch."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from hvdb.errors import InputError
from hvdb.geometry.ball import CLIP_RADIUS, CURVATURE
from hvdb.ports import Geometry

Curvature = float | Literal["auto"]


@dataclass(frozen=True)
class TrainSettings:
    """How `train` fine-tunes a model. The defaults are the paper's.

    None takes the paper's value for the data set and the backbone.

    Attributes:
        backbone: "vit-s", "deit-s", "dino", "dino-8", "dinov2", or "timm:NAME".
        geometry: "hyperbolic" or "spherical": where the head puts its points.
        dim: The head's dimensions.
        curvature: The ball's curvature, or "auto" to take it from Gromov's δ.
        clip_radius: The longest vector before it enters the ball.
        temperature: Of the loss.
        size: The images' side, in pixels.
        min_crop: The least share of an image that a random crop keeps.
        batch: The most images in a batch.
        per_class: The images of each class in a batch.
        steps: How many batches to train on.
        lr: The learning rate.
        head_lr: The head's learning rate, if it is to differ.
        label: The column of labels, in a table.
        seed: Seeds all that is random.
        chunk: The images whose activations are held at once. It changes the memory, and not the result.
        eval_every: The steps between two scores.
    """

    backbone: str = "vit-s"
    geometry: Geometry = "hyperbolic"
    dim: int = 128
    curvature: Curvature = CURVATURE
    clip_radius: float = CLIP_RADIUS
    temperature: float | None = None
    size: int | None = None
    min_crop: float = 0.2
    batch: int | None = None
    per_class: int | None = None
    steps: int | None = None
    lr: float | None = None
    head_lr: float | None = None
    label: str | None = None
    seed: int = 0
    chunk: int = 128
    eval_every: int | None = None

    def __post_init__(self) -> None:
        _require_positive(self)
        if self.min_crop > 1:
            raise InputError("--min-crop is a share of the image, and cannot be above 1.")


@dataclass(frozen=True)
class HeadSettings:
    """How `train_notion` trains a head on stored embeddings.

    Attributes:
        geometry: "hyperbolic" or "spherical": where the head puts its points.
        dim: The most dimensions to keep.
        curvature: The ball's curvature, or "auto" to take it from Gromov's δ.
        batch: The most assets in a batch.
        steps: The most steps that are tried. The number that does best on held-out rows is kept.
        lr: The highest learning rate that is tried.
        seed: Seeds all that is random.
    """

    geometry: Geometry = "hyperbolic"
    dim: int = 128
    curvature: Curvature = CURVATURE
    batch: int = 128
    steps: int = 300
    lr: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        _require_positive(self)


def _require_positive(settings: TrainSettings | HeadSettings) -> None:
    if settings.geometry not in get_args(Geometry):
        raise InputError(f"The geometry is hyperbolic or spherical, not {settings.geometry!r}.")
    for name, value in vars(settings).items():
        if isinstance(value, int | float) and not 0 < value + (name == "seed") < float("inf"):
            raise InputError(f"--{name.replace('_', '-')} cannot be {value}.")


@dataclass(frozen=True)
class Evaluation:
    """Recall@K on the held-out images."""

    step: int
    head: dict[int, float]
    encoder: dict[int, float]
    on_radius: float | None  # the share of points on the clipping radius


@dataclass
class TrainReport:
    """How a training run went.

    Attributes:
        settings: The settings, with every None filled in.
        losses: The loss of each step.
        evaluations: Recall@K on held-out images, now and then. The first is of the frozen backbone.
    """

    settings: TrainSettings
    losses: list[float] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
