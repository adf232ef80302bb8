"""Whether two images are one picture, saved twice.

Compression spreads small errors all over a picture, while another word or another stone is a large
difference in one place. So the test is the worst place in the blurred difference, and not an average.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from hvdb.arrays import Array
from hvdb.media.picture import Size

MAX_COMPARED_PIXELS = 13_000_000  # a phone's photo or a 4K screenshot is compared whole

# In levels of 255. docs/benchmarks.md says how far copies and look-alikes lie from them.
_DETAIL_LIMIT = 20
_AREA_LIMIT = 8

_AREA_SIDE = 4
_SHARE_OF_CONTRAST = 0.25  # a faint picture, such as a night sky, may differ only by this much of its range
_PREVIEW_SIDE = 64


class Differences(NamedTuple):
    """In levels of 255."""

    detail: float  # the largest in brightness, blurred over a pixel
    area: float  # the largest in brightness or colour, blurred over some 4 pixels
    contrast: float  # from the darkest to the brightest place of one picture


def have_same_shape(first: Size, second: Size) -> bool:
    """Whether one size is the other scaled, give or take rounding."""
    (width, height), (large_width, large_height) = sorted((first, second), key=math.prod)
    return abs(width / large_width - height / large_height) <= 1 / large_width + 1 / large_height


def shrink_to_limit(image: Image.Image) -> Image.Image:
    """The image, with no more pixels than are compared."""
    scale = math.sqrt(MAX_COMPARED_PIXELS / math.prod(image.size))
    if scale >= 1:
        return image
    return image.resize((math.ceil(scale * image.width), math.ceil(scale * image.height)))


def preview(image: Image.Image) -> Array | None:
    """A few kilobytes that tell most large pictures apart. None for a small one, whose noise would show."""
    if min(image.size) < _AREA_SIDE * _PREVIEW_SIDE:
        return None
    return np.asarray(image.convert("L").resize((_PREVIEW_SIDE,) * 2, Image.Resampling.BILINEAR))


def previews_differ(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return False
    return bool(np.abs(first.astype(int) - second).max() > _DETAIL_LIMIT)


def are_same_picture(first: Image.Image, second: Image.Image) -> bool:
    """Whether two RGB images of one shape differ nowhere by more than compression explains."""
    found = differences(first, second)
    return found.area <= _AREA_LIMIT and found.detail <= min(
        _DETAIL_LIMIT, _SHARE_OF_CONTRAST * found.contrast
    )


def differences(first: Image.Image, second: Image.Image) -> Differences:
    """Compare two RGB images at the size of the smaller."""
    size = min(first.size, second.size, key=math.prod)
    images = [image.resize(size) for image in (first, second)]
    # Details are judged by brightness alone, as most formats keep colour at a lower resolution.
    details = [_blurred(np.asarray(image.convert("L"))) for image in images]
    areas = [_blurred(np.asarray(image.reduce(_AREA_SIDE).convert("YCbCr"))) for image in images]
    return Differences(
        detail=float(np.abs(details[0] - details[1]).max()),
        area=float(np.abs(areas[0] - areas[1]).max()),
        contrast=max(float(np.ptp(each)) for each in details),
    )


def _blurred(values: Array) -> Array:
    blurred: Array = gaussian_filter(values, sigma=1, radius=3, axes=(0, 1), output=np.float32)
    return blurred
