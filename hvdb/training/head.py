"""Training a head alone, on frozen embeddings."""

import torch

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import TrainingError
from hvdb.ports import Device
from hvdb.training.devices import torch_device
from hvdb.training.metric import ClassSampler, Head, pairwise_cross_entropy
from hvdb.training.settings import HeadSettings

_INPUT_SCALE = 10  # unit embeddings would start near the origin, where the ball is all but flat
_MIN_BATCH = 196


def fit_head(
    embeddings: Array, labels: Array, curvature: float | None, settings: HeadSettings, device: Device
) -> tuple[Array, Array]:
    """The centre and the matrix of the map v → (v − centre) @ matrix."""
    where = torch_device(device)
    centre = embeddings.mean(axis=0)
    inputs = torch.from_numpy(_INPUT_SCALE * (embeddings - centre)).to(where)
    # Two rows of each class, or more where classes are too few to fill a batch.
    per_class = min(max(2, min(_MIN_BATCH, settings.batch) // len(set(labels))), 9)
    sampler = ClassSampler(labels, settings.batch, per_class, settings.seed)
    head = Head(inputs.shape[1], settings.dim, curvature, seed=settings.seed).to(where)
    # The centre stands in for the bias, which keeps the result an affine map of the usual form.
    optimizer = torch.optim.AdamW([head.linear.weight], lr=settings.lr, weight_decay=0.01)
    with progress.task("Training", settings.steps) as advance:
        for step in range(settings.steps):
            loss = pairwise_cross_entropy(head(inputs[sampler(step)]), per_class, curvature)
            if not loss.isfinite():
                raise TrainingError(f"Training gave NaN at step {step + 1}. Lower --lr.")
            head.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.linear.weight, 3)
            optimizer.step()
            advance(1)
    matrix = _INPUT_SCALE * head.linear.weight.detach().cpu().numpy().T
    return centre, matrix
