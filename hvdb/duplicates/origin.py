"""Which of two files of one picture was made from the other.

Size does not tell: a copy may be enlarged, or saved at a higher quality. But a copy is its source, scaled,
plus the noise of its own compression, while an original has detail that nothing in its copy predicts.
"""

from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from hvdb.arrays import Array

_TILE = 256  # pixels; a multiple of JPEG's blocks
_SCALINGS = tuple(Image.Resampling[name] for name in ("BOX", "BILINEAR", "BICUBIC", "LANCZOS"))
_REACH = 2  # pixels over which other programs' scaling and sharpening differ from those
_ROUNDING = 0.7  # levels of 255 that conversions lose even without compression
_EARLIER_QUALITY = 85  # what looks like detail may be the noise of a JPEG that the file was before
_SLACK = 1.35  # a copy comes to about 1, and an original to 2 or more


class Saved(NamedTuple):
    """A picture, with how its file is compressed."""

    image: Image.Image
    bytes_per_pixel: float
    jpeg_table: list[int] | None
    has_a_palette: bool


def is_plainly_a_copy(copy: Saved, source: Saved) -> bool:
    """Whether `copy` can have been made from `source`, and not the other way round."""
    if source.has_a_palette:  # its dithering would pass for detail
        return False
    return surprise(copy, source) <= _SLACK < surprise(source, copy, _EARLIER_QUALITY)


def surprise(saved: Saved, source: Saved, earlier_quality: int = 100) -> float:
    """What `source` leaves unexplained in a picture, as a multiple of what compression would."""
    left, top, right, bottom = box = _busiest_tile(saved.image)
    across, down = source.image.width / saved.image.width, source.image.height / saved.image.height
    source_box = (
        left * across,
        top * down,
        min(right * across, source.image.width),
        min(bottom * down, source.image.height),
    )
    tile, brightness = saved.image.crop(box).convert("L"), source.image.convert("L")
    # Resizing only a box would pick other pixels.
    nearest = brightness.resize(saved.image.size, Image.Resampling.NEAREST).crop(box)
    scaled = [nearest, *(brightness.resize(tile.size, scaling, source_box) for scaling in _SCALINGS)]
    compressed = (_compressed_like(saved, scaled[-1]), _jpeg(scaled[-1], quality=earlier_quality))
    noise = max(np.std(_levels(Image.open(each)) - _levels(scaled[-1])) for each in compressed)
    return _unexplained(_levels(tile), list(map(_levels, scaled))) / float(np.hypot(noise, _ROUNDING))


def _busiest_tile(image: Image.Image) -> tuple[int, int, int, int]:
    columns, rows = (max(side // _TILE, 1) for side in image.size)
    width, height = min(image.width, _TILE), min(image.height, _TILE)
    edges = image.crop((0, 0, columns * width, rows * height)).convert("L").filter(ImageFilter.FIND_EDGES)
    row, column = divmod(int(np.argmax(np.asarray(edges.reduce((width, height))))), columns)
    return column * width, row * height, (column + 1) * width, (row + 1) * height


def _compressed_like(saved: Saved, tile: Image.Image) -> BytesIO:
    """Other formats are stood in for by a JPEG of as many bytes, which loses no less than they do."""
    if saved.jpeg_table:
        return _jpeg(tile, qtables=[saved.jpeg_table])
    budget = saved.bytes_per_pixel * tile.width * tile.height
    attempts = (_jpeg(tile, quality=quality) for quality in range(100, 0, -5))
    return next((each for each in attempts if each.tell() <= budget), _jpeg(tile, quality=1))


def _jpeg(image: Image.Image, **settings: Any) -> BytesIO:
    file = BytesIO()
    image.save(file, "JPEG", **settings)
    return file


def _unexplained(tile: Array, scaled: list[Array]) -> float:
    """The error of the best linear prediction from the scaled versions and the last one's surroundings."""
    shifts = range(-_REACH, _REACH + 1)
    padded, (height, width) = np.pad(scaled[-1], _REACH, "edge"), tile.shape
    around = [padded[_REACH + y :, _REACH + x :][:height, :width] for y in shifts for x in shifts]
    inputs = np.column_stack([each.ravel() for each in (*scaled[:-1], *around, np.ones_like(tile))])
    weights = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ tile.ravel())[0]
    return float(np.std(tile.ravel() - inputs @ weights))


def _levels(image: Image.Image) -> Array:
    return np.asarray(image, np.float64)
