"""What EXIF says of a photo. A TIFF's header has the same tags."""

import math
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

from hvdb.media.exif_tags import directory
from hvdb.media.metadata.metadata_values import (
    MetadataValues,
    camera_name,
    keyword_list,
    position_on_earth,
    signed_degrees,
    stars,
    tag_text,
)
from hvdb.media.metadata.taken import DateSource, Position, dates_among, utc_offset

_Tag, _Gps = ExifTags.Base, ExifTags.GPS


def read(tags: Image.Exif) -> MetadataValues:
    """The date, camera, position, and the rating and keywords that Windows writes."""
    details = directory(tags, ExifTags.IFD.Exif)
    dates = {
        DateSource.EXIF_ORIGINAL: [details.get(_Tag.DateTimeOriginal), tags.get(_Tag.DateTimeOriginal)],
        DateSource.EXIF_DIGITISED: [details.get(_Tag.DateTimeDigitized)],
        DateSource.EDIT: [tags.get(_Tag.DateTime)],
    }
    keywords = tags.get(_Tag.XPKeywords)
    listed = keywords.decode("utf-16-le", "ignore").split(";") if isinstance(keywords, bytes) else []
    return MetadataValues(
        dates=dates_among(dates),
        utc_offset=utc_offset(details.get(_Tag.OffsetTimeOriginal)),
        camera=camera_name(tags.get(_Tag.Make), tags.get(_Tag.Model)),
        rating=stars(tags.get(_Tag.Rating)),
        keywords=keyword_list(listed),
        position=_position(directory(tags, ExifTags.IFD.GPSInfo)),
    )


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
