"""EXIF, and the same tags in a TIFF's header."""

import math
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image

from hvdb.media.metadata.metadata_values import (
    DateSource,
    MetadataValues,
    Position,
    camera_name,
    first_date,
    keyword_list,
    position_on_earth,
    signed_degrees,
    stars,
    tag_text,
)

_Tag, _Gps = ExifTags.Base, ExifTags.GPS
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
    space = _directory(tags, ExifTags.IFD.Exif).get(_Tag.ColorSpace, _SRGB)
    if space in (_SRGB, _ADOBE_RGB):
        return bool(space == _ADOBE_RGB)
    with suppress(Exception):
        return tag_text(tags.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)) == "R03"
    return False


def read(tags: Image.Exif) -> MetadataValues:
    """The date, camera, position, and the rating and keywords that Windows writes."""
    details = _directory(tags, ExifTags.IFD.Exif)
    dates = {
        DateSource.EXIF_ORIGINAL: [details.get(_Tag.DateTimeOriginal), tags.get(_Tag.DateTimeOriginal)],
        DateSource.EXIF_DIGITISED: [details.get(_Tag.DateTimeDigitized)],
        DateSource.EDIT: [tags.get(_Tag.DateTime)],
    }
    keywords = tags.get(_Tag.XPKeywords)
    listed = keywords.decode("utf-16-le", "ignore").split(";") if isinstance(keywords, bytes) else []
    return MetadataValues(
        date=first_date(dates),
        camera=camera_name(tags.get(_Tag.Make), tags.get(_Tag.Model)),
        rating=stars(tags.get(_Tag.Rating)),
        keywords=keyword_list(listed),
        position=_position(_directory(tags, ExifTags.IFD.GPSInfo)),
    )


def _directory(tags: Image.Exif, name: ExifTags.IFD) -> dict[int, Any]:
    if name in tags:
        with suppress(Exception):
            held = tags[name]  # where it lies in the file, or the directory itself
            return held if isinstance(held, dict) else tags.get_ifd(name)
    return {}


def _position(gps: dict[int, Any]) -> Position | None:
    def degrees(value: int, direction: int) -> float:
        parts = gps[value] if isinstance(gps[value], tuple) else (gps[value],)
        # Some phones write the seconds as 0/0.
        known = [parts[0], *(0 if math.isnan(part) else part for part in parts[1:])]
        return signed_degrees(known, tag_text(gps.get(direction)))

    with suppress(LookupError, TypeError, ValueError, ZeroDivisionError):
        latitude = degrees(_Gps.GPSLatitude, _Gps.GPSLatitudeRef)
        return position_on_earth(latitude, degrees(_Gps.GPSLongitude, _Gps.GPSLongitudeRef))
    return None
