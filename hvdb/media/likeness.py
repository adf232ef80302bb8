"""Comparing pictures by their pixels at a tiny size, without a model."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from hvdb.arrays import Array

_SIDE = 16
_BLANK_CONTRAST = 2  # of 255: a black or a faded frame
_SAME_DIFFERENCE = 12  # of 255, root mean square: the same view, give or take noise and small movements
_SAME_CORRELATION = 0.9


def contrast(image: Image.Image) -> float:
    """How much an RGB image varies from place to place, in levels of 255."""
    return float(_tiny(image).std(axis=0).max())


def most_different(images: Sequence[Image.Image], limit: int) -> list[int]:
    """Choose pictures that differ, each time the one least like those already chosen.

    Args:
        images: At least one RGB image.
        limit: The most to choose.

    Returns:
        Their places in `images`, ascending. Blank pictures are chosen only if all are blank.
    """
    places = [place for place, image in enumerate(images) if contrast(image) > _BLANK_CONTRAST]
    places = places or list(range(len(images)))
    pixels = np.stack([_tiny(images[place]).ravel() for place in places])
    differences = np.full(len(places), np.inf)  # from the most alike of the chosen
    chosen: list[int] = []
    while len(chosen) < limit and differences.max() > _SAME_DIFFERENCE:
        best = int(differences.argmax())
        chosen.append(places[best])
        differences = np.minimum(differences, np.sqrt(np.square(pixels - pixels[best]).mean(axis=1)))
    return sorted(chosen)


def show_the_same(one: Image.Image, other: Image.Image) -> bool:
    """Whether two RGB images show one view, though their exposure and colour may differ."""
    if min(contrast(one), contrast(other)) <= _BLANK_CONTRAST:
        return False
    first, second = (pixels - pixels.mean(axis=0) for pixels in (_tiny(one), _tiny(other)))
    correlation = np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second))
    return bool(correlation >= _SAME_CORRELATION)


def _tiny(image: Image.Image) -> Array:
    """A row of three channels for each pixel."""
    return np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32).reshape(-1, 3)
