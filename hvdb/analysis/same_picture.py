"""Whether two images are one picture, saved twice.

Compression spreads small errors all over a picture, while another word or another stone is a large
difference in one place. So the test is the worst place in the blurred difference, and not an average.
"""

import math

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from hvdb.arrays import Array
from hvdb.media.picture import Size

MAX_COMPARED_PIXELS = 13_000_000  # a phone's photo or a 4K screenshot is compared whole

# In levels of 255. docs/duplicates.md says how far copies and look-alikes lie from them.
_DETAIL_LIMIT = 20
_AREA_LIMIT = 8

_AREA_SIDE = 4
_SHARE_OF_CONTRAST = 0.25  # a faint picture, such as a night sky, may differ only by this much of its range
_PREVIEW_SIDE = 64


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
    """Compare two RGB images of one shape, at the size of the smaller."""
    size = min(first.size, second.size, key=math.prod)
    first, second = (image.resize(size) for image in (first, second))
    return area_difference(first, second) <= _AREA_LIMIT and _have_same_details(first, second)


def area_difference(first: Image.Image, second: Image.Image) -> float:
    """The largest difference in brightness or colour, blurred over some 4 pixels."""
    one, other = (
        np.asarray(image.reduce(_AREA_SIDE).convert("YCbCr"), np.int16) for image in (first, second)
    )
    return float(np.abs(_blurred(one - other)).max())


def _have_same_details(first: Image.Image, second: Image.Image) -> bool:
    """In brightness alone, as most formats keep colour at a lower resolution."""
    one, other = (_blurred(np.asarray(image.convert("L"))) for image in (first, second))
    contrast = max(float(np.ptp(one)), float(np.ptp(other)))
    return bool(np.abs(one - other).max() <= min(_DETAIL_LIMIT, _SHARE_OF_CONTRAST * contrast))


def _blurred(values: Array) -> Array:
    blurred: Array = gaussian_filter(values, sigma=1, radius=3, axes=(0, 1), output=np.float32)
    return blurred
