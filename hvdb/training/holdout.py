"""Choosing what training must not see."""

import numpy as np

from hvdb.arrays import Array

_SHARE = 0.25
_ENOUGH_CLASSES = 20


def hold_out(labels: Array, seed: int) -> Array:
    """A mask of about a quarter of the rows.

    With many classes, whole classes are held out, as metric learning is usually judged. With few, such as
    colours, every class matters, so some rows of each are.
    """
    random = np.random.default_rng(seed)
    names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(names) >= _ENOUGH_CLASSES or (len(names) >= 4 and sizes.max() < 4):
        return np.isin(classes, random.permutation(len(names))[: max(2, round(_SHARE * len(names)))])
    mask = np.zeros(len(labels), bool)
    for each in np.flatnonzero(sizes >= 4):
        mask[random.permutation(np.flatnonzero(classes == each))[: max(2, round(_SHARE * sizes[each]))]] = (
            True
        )
    return mask
