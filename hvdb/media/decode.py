"""Opening, sizing and orienting an image."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

import xxhash
from PIL import Image, UnidentifiedImageError

from hvdb.errors import ImageError, first_line
from hvdb.files import StrPath
from hvdb.media import color, exif, raw
from hvdb.media.sketch import sketch

MAX_PIXELS = 268_435_456  # 16,384²: above the 200-megapixel sensors of phones
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_LARGE_PIXELS = 40_000_000
_one_large_image = threading.Lock()  # so that memory does not multiply by the number of threads

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Decoded:
    image: Image.Image  # RGB, perhaps smaller than the original
    width: int
    height: int
    taken: str | None
    camera: str | None

    @property
    def sketch(self) -> str:
        return sketch(self.image)


def content_hash(source: StrPath | bytes) -> str:
    digest = xxhash.xxh3_128()
    with _opened(source) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def decode(source: StrPath | bytes | Image.Image, side: int, max_pixels: int = MAX_PIXELS) -> Decoded:
    """The first frame, scaled down where that is cheap, but to a short side of no less than `side`."""
    if Image.MAX_IMAGE_PIXELS is not None and max_pixels > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixels  # Pillow's own guard has no per-call setting
    try:
        if isinstance(source, Image.Image):
            return _render(source, side, source.size)
        with _opened(source) as file:
            image, original = _identify(file, max_pixels)
            size = image.size
            if size[0] * size[1] > max_pixels:
                raise Image.DecompressionBombError
            with _one_large_image if size[0] * size[1] > _LARGE_PIXELS else nullcontext():
                if image.format in ("JPEG", "MPO"):
                    image.draft(None, (side, side))
                return _render(image, side, size, original)
    except Image.DecompressionBombError:
        raise ImageError(f"more than {max_pixels:,} pixels; raise the limit with --max-pixels") from None
    except ImageError:
        raise
    except Exception as error:  # decoders fail on damaged files with every kind of exception
        raise ImageError(f"damaged image: {first_line(error)}") from error


@contextmanager
def _opened(source: StrPath | bytes) -> Iterator[BinaryIO]:
    if isinstance(source, bytes):
        yield BytesIO(source)
        return
    if "\0" in os.fspath(source):
        raise ImageError("not a possible file name")
    try:
        status = os.stat(source)
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not a regular file")  # opening a FIFO would block
        if not status.st_size:
            raise ImageError("empty file")
        with open(source, "rb") as file:
            yield file
    except OSError as error:
        if error.errno is None:  # a decoder's complaint, not the system's
            raise
        raise ImageError(first_line(error)) from error


def _identify(file: BinaryIO, max_pixels: int) -> tuple[Image.Image, raw.Original | None]:
    head = file.read(16)
    formats: tuple[str, ...] = _FORMATS
    if head[4:8] == b"ftyp":
        from pillow_heif import register_heif_opener

        register_heif_opener()
        formats += ("HEIF",)
    try:
        image = Image.open(file, formats=formats)
    except UnidentifiedImageError:
        image = None
    # Most RAW formats are TIFFs, in which Pillow would find only a tiny thumbnail.
    if (image is None or image.format == "TIFF") and (preview := raw.preview(file, max_pixels)):
        return preview
    if image is None:
        raise ImageError(exif.tiff_layout_problem(file) or "not an image in a format that hvdb reads")
    return image, None


def _render(
    image: Image.Image, side: int, size: tuple[int, int], original: raw.Original | None = None
) -> Decoded:
    image.load()
    # Read after loading: the TIFF and HEIF decoders turn the pixels themselves, and clear the tag.
    tags = exif.read(image)
    if original:
        tags, size = original.complete(tags), original.size
    profile = image.info.get("icc_profile")
    image = color.to_8_bit(image)
    # A box filter down to three times the final size is not visible after the final resampling.
    if (factor := min(image.size) // (3 * side)) > 1:
        image = image.reduce(factor)
    image = color.to_srgb(image, profile)
    if tags.orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[tags.orientation])
    width, height = size[::-1] if tags.orientation in (5, 6, 7, 8) else size
    return Decoded(image, width, height, tags.taken, tags.camera)
