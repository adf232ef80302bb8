"""Reading an image that a user hands in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from PIL.Image import Image

from hvdb.errors import ImageError
from hvdb.files import StrPath, require_file
from hvdb.media import MAX_PIXELS, decode


def read_image(source: StrPath | bytes | Image, side: int, max_pixels: int = MAX_PIXELS) -> Image:
    """Decode any file that hvdb can ingest, as an ingest would.

    Args:
        source: A path, a file's bytes or a PIL image. Of a video, one frame is taken.
        side: A large image is scaled down where that is cheap, but to a short side of no less than this.
        max_pixels: A larger image is refused from its header.

    Returns:
        The image, upright and in sRGB.

    Raises:
        NotFoundError: There is no such file.
        ImageError: It cannot be decoded, or is too large.
    """
    readable = require_file(source) if isinstance(source, str | os.PathLike) else source
    with naming_the_image(source):
        return decode(readable, side, max_pixels).image


@contextmanager
def naming_the_image(source: object) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        name = source if isinstance(source, str | os.PathLike) else "the image"
        raise ImageError(f"Cannot read {name}: {error.cause}", *error.remedies) from error
