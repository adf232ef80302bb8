"""Small helpers for NumPy arrays."""

from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

Array = NDArray[Any]


def unit(vectors: Array) -> Array:
    """Scale the last axis to length one. Zero vectors stay zero."""
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def first_equal_rows(rows: Array) -> Array:
    """For each row, the number of the first one like it.

    A matrix product rounds a row by its position. Equal rows tie only if they all take the first one's score.
    """
    firsts: dict[bytes, int] = {}
    digests = (xxhash.xxh3_128_digest(row.tobytes()) for row in rows)
    return np.array([firsts.setdefault(digest, number) for number, digest in enumerate(digests)], int)
