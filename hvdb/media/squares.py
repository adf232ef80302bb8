"""The square parts of a panorama or a long screenshot, in which a model would otherwise see nothing."""

import math

from PIL import Image

from hvdb.schema.asset import Region

_LEAST_RATIO = 2.5  # a phone's screen has up to 21 by 9
_LEAST_SIDE = 64  # a rule or a border has nothing to find
_STEP = 0.75  # of a square's side, so that a thing on one's edge is whole in the next
_MOST_SQUARES = 32


def squares_of(width: int, height: int) -> list[Region]:
    """None for a picture of a usual shape. Those of a very long one grow longer, so as to cover it."""
    short, long = sorted((width, height))
    if short < _LEAST_SIDE or long < _LEAST_RATIO * short:
        return []
    steps = min(math.ceil((long / short - 1) / _STEP), _MOST_SQUARES - 1)
    length = round(max(short / long, 1 / (1 + _STEP * steps)), 6)
    starts = [round((1 - length) * step / steps, 6) for step in range(steps + 1)]
    return [(start, 0.0, length, 1.0) if width > height else (0.0, start, 1.0, length) for start in starts]


def cropped(image: Image.Image, region: Region | None) -> Image.Image:
    """That part of the image, or for None all of it."""
    if region is None:
        return image
    left, top, width, height = (share * side for share, side in zip(region, image.size * 2, strict=True))
    return image.crop((int(left), int(top), round(left + width), round(top + height)))
