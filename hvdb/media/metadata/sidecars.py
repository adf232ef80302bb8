"""The files beside a picture that describe it: an editor's XMP, and Google Takeout's JSON."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from hvdb.errors import ImageError, first_line
from hvdb.files import StrPath
from hvdb.media.metadata import xmp
from hvdb.media.metadata.metadata_values import MetadataValues, keyword_list, position_on_earth
from hvdb.media.metadata.taken import DateSource, Position, dates_among
from hvdb.media.opening import open_source
from hvdb.progress import log

_LARGEST = 16 << 20
_EPOCH = datetime(1970, 1, 1)
_NOT_AS_EXPECTED = (LookupError, TypeError, ValueError, OverflowError)


def read_sidecars(
    sidecars: Mapping[StrPath, StrPath | bytes],
) -> tuple[list[MetadataValues], list[MetadataValues]]:
    """Read a picture's sidecars. One that is unreadable or damaged is named in a warning, and says nothing.

    Args:
        sidecars: By their paths, which end in .xmp or .json: each one's path again, or its content.

    Returns:
        What the XMP files say, which overrules the picture's own metadata; and what Takeout's files
        say, which only fills its gaps.
    """
    edits, exports = [], []
    for path, source in sidecars.items():
        try:
            with open_source(source) as file:
                data = file.read(_LARGEST)
            if os.fspath(path).lower().endswith(".json"):
                exports.append(_read_takeout(data))
            else:
                edits.append(xmp.read(data, is_sidecar=True))
        except (ImageError, OSError, ValueError, RecursionError) as error:
            log.warning("The sidecar %r was not read: %s", os.fspath(path), first_line(error))
    return edits, exports


def _read_takeout(data: bytes) -> MetadataValues:
    record = json.loads(data)
    dates = {
        DateSource.TAKEOUT: [_time(record, "photoTakenTime")],
        DateSource.EDIT: [_time(record, "creationTime")],  # of the upload
    }
    position = _position(record, "geoData") or _position(record, "geoDataExif")
    return MetadataValues(
        dates=dates_among(dates),
        people=_people(record),
        is_favourite=isinstance(record, dict) and record.get("favorited") is True,
        position=position,
    )


def _people(record: Any) -> tuple[str, ...]:
    with suppress(*_NOT_AS_EXPECTED):
        return keyword_list(person["name"] for person in record["people"] if "name" in person)
    return ()


def _time(record: Any, name: str) -> str | None:
    with suppress(*_NOT_AS_EXPECTED):
        return (_EPOCH + timedelta(seconds=int(record[name]["timestamp"]))).isoformat() + "Z"
    return None


def _position(record: Any, name: str) -> Position | None:
    with suppress(*_NOT_AS_EXPECTED):
        return position_on_earth(float(record[name]["latitude"]), float(record[name]["longitude"]))
    return None
