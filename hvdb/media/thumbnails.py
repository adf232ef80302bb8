"""Small JPEGs of any image that hvdb reads."""

from io import BytesIO

from PIL import Image

from hvdb.media.decoding import decode
from hvdb.media.squares import cropped
from hvdb.schema.asset import Region


def to_jpeg(image: Image.Image, size: int) -> bytes:
    """Encode an image as a JPEG with none of the original's metadata.

    Args:
        image: An RGB image.
        size: The longest side, in pixels. A smaller image is not enlarged.

    Returns:
        The JPEG's bytes.
    """
    small, buffer = image.copy(), BytesIO()
    small.info.clear()
    small.thumbnail((size, size), Image.Resampling.LANCZOS)
    small.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def thumbnail(
    path: str, size: int, time: float | None = None, region: Region | None = None, turn: int | None = None
) -> bytes:
    """A small JPEG of a photo, or of a video's frame.

    Args:
        path: The file, or its URL.
        size: The longest side, in pixels.
        time: Which frame of a video, in seconds. None gives a representative one.
        region: Which part of the picture. None gives all of it.
        turn: As for `decode`.

    Returns:
        The JPEG's bytes.

    Raises:
        ImageError: The file cannot be read or decoded.
    """
    return to_jpeg(cropped(decode(path, size, time=time, turn=turn).image, region), size)
