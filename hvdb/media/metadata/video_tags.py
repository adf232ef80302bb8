"""The tags of a video's container."""

import re
from collections.abc import Mapping
from contextlib import suppress

from hvdb.media.metadata import xmp
from hvdb.media.metadata.metadata_values import (
    MetadataValues,
    camera_name,
    keyword_list,
    position_on_earth,
)
from hvdb.media.metadata.taken import DateSource, dates_among, utc_offset

_APPLE = "com.apple.quicktime."
LIVE_PHOTO_ID = _APPLE + "content.identifier"
_DATES = (_APPLE + "creationdate", "creation_time", "date")  # Apple's is local time, and the next is UTC
_MAKES = (_APPLE + "make", "com.android.manufacturer", "make")
_MODELS = (_APPLE + "model", "com.android.model", "model")
_LOCATIONS = (_APPLE + "location.iso6709", "location")
_ISO_6709 = re.compile(r"([+-]\d+(?:\.\d+)?)([+-]\d+(?:\.\d+)?)")
_CAMCORDER_TIME = re.compile(rb"MDPM.(?:.{5})*?\x18.(.{3})\x19(.{4})", re.DOTALL)
_CAMCORDER_BYTES = 4096


def read(tags: Mapping[str, str]) -> list[MetadataValues]:
    """What the tags, named in lower case, and any XMP among them say, the most trusted first."""

    def first(names: tuple[str, ...]) -> str:
        return next((tags[name] for name in names if name in tags), "")

    location = _ISO_6709.match(first(_LOCATIONS))
    dates = dates_among({DateSource.FORMAT_TAG: map(tags.get, _DATES)})
    if "GoPro" in tags.get("handler_name", ""):  # many write their own clock where UTC belongs
        dates = tuple(date._replace(offset=None) for date in dates)
    own = MetadataValues(
        dates=dates,
        utc_offset=utc_offset(tags.get("com.samsung.android.utc_offset")),
        camera=camera_name(first(_MAKES), first(_MODELS)),
        keywords=keyword_list(first((_APPLE + "keywords", "keywords")).split(",")),
        position=position_on_earth(float(location[1]), float(location[2])) if location else None,
    )
    with suppress(KeyError, ValueError):
        return [xmp.read(tags["xmp"]), own]
    return [own]


def camcorder_time(packet: bytes) -> str | None:
    """The local time that an AVCHD camcorder writes into each key frame, in place of a tag."""
    found = _CAMCORDER_TIME.search(packet[:_CAMCORDER_BYTES].replace(b"\0\0\3", b"\0\0"))  # H.264's escape
    if not found:
        return None
    digits = (found[1] + found[2]).hex()  # two decimal digits to a byte
    return f"{digits[:8]}T{digits[8:]}"
