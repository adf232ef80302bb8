"""An image as 8 × 8 pixels, stored with its point. With any model, it tells a copy from a look-alike."""

import base64

import numpy as np
from PIL import Image

from hvdb.arrays import Array

_SIDE = 8
SKETCH_VALUES = 3 * _SIDE**2


def sketch(image: Image.Image) -> str:
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=8)
    return base64.b64encode(small.tobytes()).decode()


def sketch_values(stored: str) -> Array:
    return np.frombuffer(base64.b64decode(stored), np.uint8)


def are_alike(one: str | None, other: str | None) -> bool:
    """Whether two sketches differ only by rounding."""
    return bool(one and other and np.abs(sketch_values(one).astype(int) - sketch_values(other)).max() <= 1)
