"""Choosing what training must not see."""

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import TrainingError

_SHARE = 0.25
ENOUGH_CLASSES = 20


def count_pairs(labels: Array) -> int:
    """How many classes have two rows or more. A step learns only from those."""
    return int(np.count_nonzero(np.unique(labels, return_counts=True)[1] > 1))


def require_pairs(labels: Array) -> None:
    """Say whether classes are short, or rows for each."""
    classes, with_pairs = len(set(labels)), count_pairs(labels)
    if classes < 2:
        raise TrainingError(f"Training needs at least 2 classes, and has {classes}. Label some more.")
    if with_pairs < 2:
        raise TrainingError(
            f"Training needs at least 2 classes with 2 or more images each. Of the {classes:,} classes, "
            f"{classes - with_pairs:,} have only one image. Add images to them, or use a coarser label."
        )


def hold_out(labels: Array, seed: int, enough_classes: int = ENOUGH_CLASSES) -> Array:
    """A mask of about a quarter of the rows.

    With many classes, whole classes are held out, as metric learning is usually judged. With few, such as
    colours, every class matters, so some rows of each are.
    """
    random = np.random.default_rng(seed)
    names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(names) >= enough_classes or (len(names) >= 4 and sizes.max() < 4):
        return np.isin(classes, random.permutation(len(names))[: max(2, round(_SHARE * len(names)))])
    mask = np.zeros(len(labels), bool)
    for each in np.flatnonzero(sizes >= 4):
        mask[random.permutation(np.flatnonzero(classes == each))[: max(2, round(_SHARE * sizes[each]))]] = (
            True
        )
    return mask
