"""The head, sampler and loss of Ermolov et al., "Hyperbolic Vision Transformers" (CVPR 2022)."""

import numpy as np
import torch
from torch import Tensor, nn

from hvdb.arrays import Array
from hvdb.errors import TrainingError
from hvdb.geometry.ball import CLIP_RADIUS
from hvdb.progress import log
from hvdb.training import ball
from hvdb.training.holdout import require_pairs


class Head(nn.Module):
    """A linear layer into the ball of the given curvature, or onto the sphere if there is none."""

    def __init__(
        self, width: int, dim: int, curvature: float | None, radius: float = CLIP_RADIUS, *, seed: int = 0
    ) -> None:
        super().__init__()
        self.curvature, self.radius = curvature, radius
        self.linear = nn.Linear(width, dim)
        nn.init.orthogonal_(self.linear.weight, generator=torch.Generator().manual_seed(seed))
        nn.init.zeros_(self.linear.bias)

    def forward(self, features: Tensor) -> Tensor:
        mapped = self.linear(features)
        if self.curvature:
            return ball.exp0(ball.clip(mapped, self.radius), self.curvature)
        return nn.functional.normalize(mapped, dim=-1)


class ClassSampler:
    """Batches of `per_class` subsets, each with one row of the same classes in the same order."""

    def __init__(self, labels: Array, batch: int, per_class: int, seed: int) -> None:
        names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        members = np.split(np.argsort(classes, kind="stable"), np.cumsum(sizes)[:-1])
        self._members = [rows for rows in members if len(rows) > 1]
        require_pairs(labels)
        if per_class < 2:
            raise TrainingError("A step compares images of one class, so --per-class must be at least 2.")
        if batch < 2 * per_class:
            raise TrainingError(
                f"A step needs 2 classes with {per_class} images each, and a batch of {batch} is too small. "
                f"Give --batch {2 * per_class} or more."
            )
        if len(lone := names[sizes == 1]):
            log.warning("Left out %d classes with one image each, such as %r.", len(lone), str(lone[0]))
        self.classes = min(batch // per_class, len(self._members))
        self.per_class, self._seed = per_class, seed

    def __call__(self, step: int) -> Array:
        """The rows of a step. They depend on nothing else, so all ranks and a resumed run agree."""
        random = np.random.default_rng([self._seed, step])
        chosen = random.choice(len(self._members), self.classes, replace=False)
        columns = [np.resize(random.permutation(self._members[each]), self.per_class) for each in chosen]
        return np.stack(columns, axis=1).ravel()


def pairwise_cross_entropy(
    points: Tensor, per_class: int, curvature: float | None, temperature: float | None = None
) -> Tensor:
    """The loss of a batch in the sampler's order: the sum of the mean of each ordered pair of subsets."""
    if curvature:
        logits = -ball.pairwise_distance(points, points, curvature) / (temperature or 0.2)
    else:
        logits = -(2 - 2 * points @ points.T) / (temperature or 0.1)
    is_self = torch.eye(len(points), dtype=torch.bool, device=points.device)
    classes = len(points) // per_class
    logits = logits.masked_fill(is_self, -torch.inf).view(per_class, classes, per_class, classes)
    first, second = torch.nonzero(~is_self[:per_class, :per_class], as_tuple=True)
    toward_subset = logits.logsumexp(dim=3)
    everything = torch.logaddexp(toward_subset[first, :, first], toward_subset[first, :, second])
    positive = logits.diagonal(dim1=1, dim2=3)[first, second]
    return (everything - positive).mean(dim=1).sum()
