"""What photos and videos have in common: a picture, its orientation, and the limit on its size."""

from typing import NamedTuple

from PIL import Image

from hvdb.errors import ImageError

Size = tuple[int, int]

_TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Picture(NamedTuple):
    image: Image.Image  # upright sRGB, perhaps smaller than the original
    time: float | None = None  # of a video's frame, in seconds


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """The image, turned as its EXIF orientation says."""
    turn = _TURN_BY_ORIENTATION.get(orientation)
    return image if turn is None else image.transpose(turn)


def turn_between(own: int, wanted: int) -> int:
    """The orientation that takes a picture which is upright by one orientation to upright by another."""
    probe = Image.frombytes("L", (2, 2), b"abcd")
    shown, target = upright(probe, own), upright(probe, wanted)
    return next(turn for turn in range(1, 9) if upright(shown, turn) == target)


def upright_size(size: Size, orientation: int) -> Size:
    """The width and height after `upright`."""
    return (size[1], size[0]) if orientation in (5, 6, 7, 8) else size


def check_size(size: Size, max_pixels: int) -> None:
    """Raise ImageError if a picture of this size is past the limit."""
    if size[0] * size[1] > max_pixels:
        raise ImageError(f"more than {max_pixels:,} pixels; raise the limit with --max-pixels")
