"""What one source of metadata says, and how several are weighed."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from hvdb.media.metadata.taken import Date, Position, best_date, local_time

_LONGEST_TEXT = 200
_MOST_KEYWORDS = 1000


class StatedOrientation(NamedTuple):
    """What a sidecar says in place of the file's own orientation."""

    orientation: int
    size: tuple[int, int]  # of the pixels that it is meant for, as they are stored; zeros if it does not say


class MetadataValues(NamedTuple):
    """What one source says, such as EXIF or a sidecar."""

    dates: tuple[Date, ...] = ()
    utc_offset: timedelta | None = None  # of the local time
    camera: str | None = None
    rating: int | None = None
    keywords: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    is_favourite: bool = False
    position: Position | None = None
    orientation: StatedOrientation | None = None

    @property
    def taken(self) -> str | None:
        date = best_date(self.dates)
        return date and local_time(date, self.dates, self.utc_offset, self.position).isoformat()


def combine(sources: Sequence[MetadataValues]) -> MetadataValues:
    """Dates, keywords and people from all of them, and all else from the first that says anything."""
    if len(sources) < 2:
        return sources[0] if sources else MetadataValues()
    return MetadataValues(
        dates=tuple(date for each in sources for date in each.dates),
        utc_offset=next((each.utc_offset for each in sources if each.utc_offset), None),
        camera=next((each.camera for each in sources if each.camera), None),
        rating=next((each.rating for each in sources if each.rating is not None), None),
        keywords=keyword_list(keyword for each in sources for keyword in each.keywords),
        people=keyword_list(name for each in sources for name in each.people),
        is_favourite=any(each.is_favourite for each in sources),
        position=next((each.position for each in sources if each.position), None),
        orientation=next((each.orientation for each in sources if each.orientation), None),
    )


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
    """The keywords or names in their order, without blanks and repeats."""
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
