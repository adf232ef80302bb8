"""What one source of metadata says, and how several are weighed."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum, auto
from typing import NamedTuple

from hvdb.dates import camera_time

_LONGEST_TEXT = 200
_MOST_KEYWORDS = 1000
_UNSET_CLOCKS = ("1904-01-01T00:00:00", "1970-01-01T00:00:00")  # a count of zero seconds

Position = tuple[float, float]  # degrees north and east


class DateSource(IntEnum):
    """Where a date stands, the most trusted first."""

    SIDECAR = auto()
    EXIF_ORIGINAL = auto()
    XMP = auto()
    EXIF_DIGITISED = auto()
    FORMAT_TAG = auto()  # PNG's text, IPTC, or a video's own tags
    TAKEOUT = auto()
    EDIT = auto()


class MetadataValues(NamedTuple):
    """What one source says, such as EXIF or a sidecar."""

    date: tuple[DateSource, str] | None = None
    camera: str | None = None
    rating: int | None = None
    keywords: tuple[str, ...] = ()
    position: Position | None = None

    @property
    def taken(self) -> str | None:
        return self.date[1] if self.date else None


def combine(sources: Sequence[MetadataValues]) -> MetadataValues:
    """The most trusted date, and for all else the first source that says anything."""
    if len(sources) < 2:
        return sources[0] if sources else MetadataValues()
    return MetadataValues(
        date=min((each.date for each in sources if each.date), key=lambda date: date[0], default=None),
        camera=next((each.camera for each in sources if each.camera), None),
        rating=next((each.rating for each in sources if each.rating is not None), None),
        keywords=next((each.keywords for each in sources if each.keywords), ()),
        position=next((each.position for each in sources if each.position), None),
    )


def first_date(candidates: Mapping[DateSource, Iterable[object]]) -> tuple[DateSource, str] | None:
    """The first value that is a date, as ISO 8601 without its time zone, and where it stood."""
    for source, values in candidates.items():
        for value in values:
            if (written := tag_text(value)) and (date := _iso_date(written)) and date not in _UNSET_CLOCKS:
                return source, date
    return None


def camera_name(make: object, model: object) -> str | None:
    """The make and the model, without saying the make twice."""
    make, model = tag_text(make), tag_text(model)
    repeats_make = model.lower().startswith(make.lower().partition(" ")[0])
    return (model if repeats_make else f"{make} {model}".strip()) or None


def stars(value: object) -> int | None:
    """A rating from 0 to 5, or -1 for a rejected picture. None if the value is neither."""
    with suppress(ValueError, OverflowError):
        if value is not None and -1 <= (rating := round(float(str(value)))) <= 5:
            return rating
    return None


def keyword_list(values: Iterable[object]) -> tuple[str, ...]:
    """The keywords in their order, without blanks and repeats."""
    return tuple(dict.fromkeys(filter(None, map(tag_text, values))))[:_MOST_KEYWORDS]


def position_on_earth(latitude: float, longitude: float) -> Position | None:
    """The position if it is on Earth. Receivers without a fix write zeros."""
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
        return round(latitude, 6), round(longitude, 6)
    return None


def signed_degrees(parts: Iterable[float | str], direction: str) -> float:
    """Degrees, minutes and seconds as one number, negative to the south and the west."""
    value = sum(float(part) / 60.0**place for place, part in enumerate(parts))
    return -abs(value) if direction.upper().startswith(("S", "W")) else value


def tag_text(value: object) -> str:
    """A tag's text without its padding, or nothing if it is not text."""
    return value.partition("\0")[0].strip()[:_LONGEST_TEXT] if isinstance(value, str) else ""


def _iso_date(written: str) -> str | None:
    try:
        return camera_time(written).isoformat()
    except (ValueError, OverflowError):  # cameras with no clock write zeros or blanks
        return None
