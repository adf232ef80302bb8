"""Training a head alone, on frozen embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import torch

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import TrainingError
from hvdb.geometry.ball import CLIP_RADIUS
from hvdb.geometry.manifolds import manifold_of
from hvdb.geometry.scores import score_retrieval
from hvdb.ports import Device
from hvdb.training.devices import torch_device
from hvdb.training.metric import ClassSampler, Head, pairwise_cross_entropy
from hvdb.training.settings import HeadSettings

_WHITENING = 0.5
_RATE_SHARES = (1, 0.3)
# The mean length of a point at the start. Past the clipping radius, the order is the cosine's.
_ON_THE_RADIUS = 1.75 * CLIP_RADIUS
_INSIDE = 0.85 * CLIP_RADIUS
_CHECKED_SHARES = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # of the steps
_CHECKED_QUERIES = 400
_FULL_BATCH = 196


@dataclass(frozen=True)
class Schedule:
    """One way to train. With no steps and no whitening, the head is the frozen space, cut to size."""

    steps: int
    lr: float
    whitening: float = _WHITENING
    length: float = _ON_THE_RADIUS


@dataclass(frozen=True)
class HeadTrainer:
    """Makes the matrix of the map v → (v − centre) @ matrix, from some rows of the embeddings."""

    embeddings: Array
    labels: Array
    curvature: float | None
    settings: HeadSettings
    device: Device

    @cached_property
    def centre(self) -> Array:
        mean: Array = self.embeddings.mean(axis=0)
        return mean

    def fit(self, rows: Array, schedule: Schedule) -> Array:
        with progress.task("Training", schedule.steps) as advance:
            *_, (_, matrix) = self._train(rows, schedule, advance)
        return matrix

    def choose(self, rows: Array, checked_rows: Array) -> Schedule:
        """The schedule that does best on `checked_rows`, after training on `rows`."""
        checked, labels = self.embeddings[checked_rows] - self.centre, self.labels[checked_rows]
        can_match = np.flatnonzero(_class_sizes(labels) > 1)
        queries = np.random.default_rng(self.settings.seed).permutation(can_match)[:_CHECKED_QUERIES]
        geometry = manifold_of(self.curvature)
        lengths = (_INSIDE, _ON_THE_RADIUS) if self.curvature else (_ON_THE_RADIUS,)
        runs = [Schedule(0, self.settings.lr, whitening=0)] + [
            Schedule(self.settings.steps, share * self.settings.lr, length=length)
            for length, share in product(lengths, _RATE_SHARES)
        ]
        merits = {}
        with progress.task("Trying schedules", sum(run.steps for run in runs)) as advance:
            for run in runs:
                for steps, matrix in self._train(rows, run, advance):
                    points = geometry.from_features(checked @ matrix)
                    scores = score_retrieval(points, labels, geometry=geometry, queries=queries)
                    merits[Schedule(steps, run.lr, run.whitening, run.length)] = scores.map_at_r
        return max(merits, key=merits.__getitem__)

    def _train(self, rows: Array, run: Schedule, advance: progress.Advance) -> Iterator[tuple[int, Array]]:
        """The matrix after a few numbers of steps, from none to all."""
        centred, labels, settings = self.embeddings[rows] - self.centre, self.labels[rows], self.settings
        start = self._start(centred, labels, run.whitening)
        scale = run.length / max(float(np.linalg.norm(centred @ start, axis=1).mean()), 1e-9)
        yield 0, scale * start
        if not run.steps:
            return
        where = torch_device(self.device)
        inputs = torch.from_numpy(scale * centred).to(where)
        # Two rows of each class, or more where classes are too few to fill a batch.
        per_class = min(max(2, min(_FULL_BATCH, settings.batch) // len(set(labels))), 9)
        has_pair = np.flatnonzero(_class_sizes(labels) > 1)
        sampler = ClassSampler(labels[has_pair], settings.batch, per_class, settings.seed)
        head = Head(len(start), settings.dim, self.curvature)
        head.linear.weight.data = torch.tensor(start.T).contiguous()
        head.to(where)
        # The centre stands in for the bias, which keeps the result an affine map of the usual form.
        optimizer = torch.optim.AdamW([head.linear.weight], lr=run.lr, weight_decay=0.01)
        checked_steps = {round(share * run.steps) for share in _CHECKED_SHARES}
        for step in range(1, run.steps + 1):
            loss = pairwise_cross_entropy(head(inputs[has_pair[sampler(step)]]), per_class, self.curvature)
            if not loss.isfinite():
                raise TrainingError(f"Training gave NaN at step {step}. Lower --lr.")
            head.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.linear.weight, 6)
            optimizer.step()
            advance(1)
            if step in checked_steps:
                yield step, scale * head.linear.weight.detach().cpu().numpy().T

    def _start(self, centred: Array, labels: Array, whitening: float) -> Array:
        """The frozen space's main axes, after damping the directions in which one class's rows differ."""
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), centred.shape[1]), np.float32)
        np.add.at(sums, classes, centred)
        within = centred - (sums / sizes[:, None].astype(np.float32))[classes]
        variances, axes = np.linalg.eigh(within.T @ within)
        damped = axes / np.sqrt(1 + whitening * variances.clip(min=0) / max(variances.mean(), 1e-12))
        strongest = np.linalg.eigh(damped.T @ self._scatter @ damped)[1][:, ::-1][:, : self.settings.dim]
        matrix = damped @ strongest
        matrix /= np.sqrt(np.square(matrix).sum(axis=0).mean())
        return np.pad(matrix, ((0, 0), (0, self.settings.dim - matrix.shape[1]))).astype(np.float32)

    @cached_property
    def _scatter(self) -> Array:
        centred = self.embeddings - self.centre
        scatter: Array = centred.T @ centred
        return scatter


def _class_sizes(labels: Array) -> Array:
    """For each row, how many have its label."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    of_rows: Array = sizes[classes]
    return of_rows
