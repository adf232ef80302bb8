"""Finding an image's EXIF tags, and reading those that say how to show it."""

from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image

_Tag = ExifTags.Base
_SRGB, _ADOBE_RGB = 1, 2


def of_image(image: Image.Image) -> Image.Exif:
    """An image's tags, without decoding it. Empty if they are damaged."""
    with suppress(Exception):
        return Image.Image.getexif(image)  # PNG's own method decodes the pixels
    return Image.Exif()


def of_tiff(file: BinaryIO) -> Image.Exif:
    """The tags in a file's TIFF header. Empty if it has none."""
    with suppress(Exception):
        file.seek(0)
        tags = Image.Exif()
        tags.load_from_fp(file)
        return tags
    return Image.Exif()


def orientation(image: Image.Image) -> int:
    """How the image is stored, from 1 (upright) to 8."""
    with suppress(Exception):
        return int(of_image(image).get(_Tag.Orientation, 1))
    return 1


def marks_adobe_rgb(image: Image.Image) -> bool:
    """Whether a camera says that the image is Adobe RGB: by DCF's index R03, or by Sony's own number."""
    tags = of_image(image)
    if not tags:
        return False
    space = directory(tags, ExifTags.IFD.Exif).get(_Tag.ColorSpace, _SRGB)
    if space in (_SRGB, _ADOBE_RGB):
        return bool(space == _ADOBE_RGB)
    with suppress(Exception):
        return str(tags.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)).startswith("R03")
    return False


def directory(tags: Image.Exif, name: ExifTags.IFD) -> dict[int, Any]:
    """One of the directories within the tags. Empty if it is missing or damaged."""
    if name in tags:
        with suppress(Exception):
            held = tags[name]  # where it lies in the file, or the directory itself
            return held if isinstance(held, dict) else tags.get_ifd(name)
    return {}
