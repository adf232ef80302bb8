"""Small JPEGs of any image that hvdb reads, cached on disk."""

from contextlib import suppress
from io import BytesIO

import xxhash
from PIL import Image

from hvdb.files import cache_root, make_own_folder, write_atomically
from hvdb.media.decoding import decode
from hvdb.media.opening import status_of

_LARGEST_CACHED = 512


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


def thumbnail(path: str, size: int, time: float | None = None) -> bytes:
    """A small JPEG of a photo, or of a video's frame.

    Args:
        path: The file, or its URL.
        size: The longest side, in pixels.
        time: Which frame of a video, in seconds. None gives a representative one.

    Returns:
        The JPEG's bytes.

    Raises:
        ImageError: The file cannot be read or decoded.
    """
    status = status_of(path)
    request = (path, status.size, status.etag or status.mtime_ns, size, time)
    name = xxhash.xxh3_128_hexdigest(ascii(request).encode())
    folder = cache_root() / "thumbnails"
    file = folder / name[:2] / f"{name}.jpg"
    with suppress(OSError):
        return file.read_bytes()
    data = to_jpeg(decode(path, size, time=time).image, size)
    if size <= _LARGEST_CACHED:
        with suppress(OSError):  # a cache that cannot be written only costs time
            (make_own_folder(folder) / name[:2]).mkdir(exist_ok=True)
            write_atomically(file, data)
    return data
