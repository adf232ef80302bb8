"""When a picture was taken: which of its dates to believe, and what the clocks there showed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from hvdb.dates import camera_time

_FARTHEST_ZONE = timedelta(hours=14)
_ZONE_STEP = timedelta(minutes=15)
_SAME_MOMENT = timedelta(seconds=2)
_OFFSET = r"([+-])(\d\d):?(\d\d)"
_ZONE = re.compile(rf"\d:\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|{_OFFSET})$")
# Counts of zero seconds, and what Qualcomm's camera software writes on Android.
_UNSET_CLOCKS = (datetime(1904, 1, 1), datetime(1970, 1, 1), datetime(2002, 12, 8, 12))

Position = tuple[float, float]  # degrees north and east


class DateSource(IntEnum):
    """Where a date stands, the most trusted first."""

    SIDECAR_ORIGINAL = auto()
    SIDECAR_CREATED = auto()
    EXIF_ORIGINAL = auto()
    ORIGINAL = auto()  # in XMP or IPTC
    XMP_CREATED = auto()
    EXIF_DIGITISED = auto()
    FORMAT_TAG = auto()  # PNG's text, or a video's own tags
    TAKEOUT = auto()
    NAME = auto()
    EDIT = auto()


# These say when a file was made, which for a scan, an export or a sidecar is long after the picture.
_OF_THE_FILE = frozenset(
    {DateSource.SIDECAR_CREATED, DateSource.XMP_CREATED, DateSource.EXIF_DIGITISED, DateSource.FORMAT_TAG}
)


class Date(NamedTuple):
    source: DateSource
    clock: datetime  # as written, without its zone
    offset: timedelta | None = None  # from UTC, if one was written

    @property
    def is_utc(self) -> bool:
        return self.offset == timedelta(0)


def dates_among(candidates: Mapping[DateSource, Iterable[object]]) -> tuple[Date, ...]:
    """Those of the values that are dates."""
    return tuple(
        Date(source, *parsed)
        for source, values in candidates.items()
        for value in values
        if isinstance(value, str) and (parsed := _parse(value[:100]))
    )


def utc_offset(written: object) -> timedelta | None:
    """From a text such as -08:00 or +0530."""
    found = re.search(_OFFSET, written) if isinstance(written, str) else None
    return int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3])) if found else None


def best_date(dates: Sequence[Date]) -> Date | None:
    """The most trusted. A date of the file gives way to an earlier one."""
    for date in sorted(dates, key=lambda date: date.source):
        if date.source not in _OF_THE_FILE or not any(_disproves(other, date) for other in dates):
            return date
    return None


def _disproves(other: Date, date: Date) -> bool:
    if other.source in (date.source, DateSource.EDIT):
        return False
    # The others may be in another zone, or have no time of day.
    leeway_days = 0 if other.source in (DateSource.EXIF_ORIGINAL, DateSource.ORIGINAL) else 2
    return date.clock - other.clock > timedelta(days=leeway_days)


def local_time(
    date: Date, others: Sequence[Date], offset: timedelta | None, position: Position | None
) -> datetime:
    """What the clocks showed where the picture was taken. It stays in UTC if nothing tells."""
    if not date.is_utc:
        return date.clock
    local = [other for other in others if not other.is_utc and other.source != DateSource.EDIT]
    for other in local:
        if other.source != DateSource.NAME and differ_by_a_zone(other.clock, date.clock, _SAME_MOMENT):
            return other.clock
    with suppress(OverflowError, LookupError, ValueError):  # the year 1, or a zone that the system lacks
        if offset := offset or (position and _offset_at(position, date.clock)):
            return date.clock + offset
    # A phone names a video by the local time of its start. Midnight is a name with no time.
    named = (other.clock for other in local if other.source == DateSource.NAME and not position)
    near = (
        clock for clock in named if abs(clock - date.clock) <= _FARTHEST_ZONE and clock.time() != time.min
    )
    return next(near, date.clock)


def differ_by_a_zone(one: datetime, other: datetime, tolerance: timedelta) -> bool:
    """Whether two clocks may show one moment."""
    apart = abs(one - other)
    return abs(apart - min(round(apart / _ZONE_STEP) * _ZONE_STEP, _FARTHEST_ZONE)) <= tolerance


def _offset_at(position: Position, utc: datetime) -> timedelta | None:
    from zoneinfo import ZoneInfo

    import tzfpy  # most photos have their local time

    zone = ZoneInfo(tzfpy.get_tz(position[1], position[0]))
    return utc.replace(tzinfo=UTC).astimezone(zone).utcoffset()


@lru_cache(maxsize=64)  # a camera writes the same time three times
def _parse(written: str) -> tuple[datetime, timedelta | None] | None:
    written = written.partition("\0")[0].strip()
    try:
        clock = camera_time(written)
    except (ValueError, OverflowError):  # cameras with no clock write zeros or blanks
        return None
    zone = _ZONE.search(written)
    return None if clock in _UNSET_CLOCKS else (clock, zone and (utc_offset(zone[0]) or timedelta(0)))
