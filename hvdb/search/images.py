"""Reading an image that a user hands in."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hvdb.errors import ImageError, InputError
from hvdb.files import StrPath, absolute, is_url, require_file
from hvdb.media import MAX_PIXELS, decode
from hvdb.search.request import Box
from hvdb.sources.remote.urls import without_secrets

if TYPE_CHECKING:
    from PIL.Image import Image

_LARGEST_REMOTE_QUERY = 1 << 30


def query_source(named: StrPath) -> str | bytes:
    """The absolute path of a file that the user has named, or the content behind a URL."""
    path = absolute(named)
    if is_url(path):
        from hvdb.sources.remote.reading import fetch_named

        return fetch_named(path, _LARGEST_REMOTE_QUERY)
    return absolute(require_file(path if is_url(named) else named))


def read_image(source: StrPath | bytes | Image, side: int, max_pixels: int = MAX_PIXELS) -> Image:
    """Decode any file that hvdb can ingest, as an ingest would.

    Args:
        source: A path, a URL, a file's bytes or a PIL image. Of a video, one frame is taken.
        side: A large image is scaled down where that is cheap, but to a short side of no less than this.
        max_pixels: A larger image is refused from its header.

    Returns:
        The image, upright and in sRGB.

    Raises:
        NotFoundError: There is no such file.
        ImageError: It cannot be decoded, or is too large.
    """
    readable = query_source(source) if isinstance(source, str | os.PathLike) else source
    with naming_the_image(source):
        return decode(readable, side, max_pixels).image


def read_crop(
    source: str | bytes | Image, box: Box, side: int, max_pixels: int, time: float | None = None
) -> Image:
    """The part of a picture in the box, decoded large enough for that part to have a short side of `side`."""
    with naming_the_image(source):
        whole = decode(source, side, max_pixels, time=time)
        left, top, width, height = _as_shares(box, whole.width, whole.height)
        short_side = min(whole.width, whole.height)
        enlargement = short_side / max(1, min(width * whole.width, height * whole.height))
        image = decode(source, min(short_side, math.ceil(side * enlargement)), max_pixels, time=time).image
    x, y = min(round(left * image.width), image.width - 1), min(round(top * image.height), image.height - 1)
    right, bottom = round((left + width) * image.width), round((top + height) * image.height)
    return image.crop((x, y, max(right, x + 1), max(bottom, y + 1)))


def _as_shares(box: Box, full_width: int, full_height: int) -> Box:
    across, down = (1, 1) if max(box) <= 1 else (full_width, full_height)
    left, top, width, height = box[0] / across, box[1] / down, box[2] / across, box[3] / down
    if max(left + width, top + height) > 1 + 1e-9:
        raise InputError(
            f"The crop reaches outside the picture, which is {full_width} × {full_height} pixels. "
            "Give left, top, width and height."
        )
    return left, top, width, height


@contextmanager
def naming_the_image(source: object) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        name = without_secrets(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the image"
        raise ImageError(f"Cannot read {name}: {error.cause}", *error.remedies) from error
