"""Reading dates, as tables, cameras and filters write them. Each reader raises ValueError for anything else.

dateutil is given only what has one meaning. Left to itself, it takes 1.2.3 for a date, swaps a day and a
month that do not fit the order asked for, and reads EXIF's 2011:03:04 as a time of day.
"""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_TIME = r"(?:[T, ]+(\d\d?:\d\d.*))?"
_NUMERIC_DATE = re.compile(rf"(\d{{4}}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d?){_TIME}", re.ASCII)
_WORDED_DATE = re.compile(
    r"([a-z]+,? )?"  # the weekday
    r"(\d\d?(st|nd|rd|th|\.)?[- ][a-z]{3,9}|[a-z]{3,9}\.? \d\d?(st|nd|rd|th)?)"  # 3 Apr, or Apr 3
    rf"[-,. ]+(\d\d|\d{{4}}){_TIME}",
    re.IGNORECASE,
)
_CAMERA_DATE = re.compile(
    r"(\d{4})(?:[:/.-]?(\d\d?)(?:[:/.-]?(\d\d?)"  # a year, and perhaps a month and a day
    r"(?:[T ]+(\d\d?)[:.-]?(\d\d)(?:[:.-]?(\d\d))?)?)?)?(?![\d:/])"  # and then perhaps a time
)
_HALF_OF_DAY = re.compile(r"\d ?([AP])M\b", re.IGNORECASE)
_SERIAL_DAY = re.compile(r"[1-6]\d{4}([.,]\d+)?", re.ASCII)  # 1927 to 2091
# Up to 2033, so that 2024032510 is none. Milliseconds and finer units count from 2001.
_UNIX_TIME = re.compile(r"(1\d{9}|[1-9]\d{8})(?:[.,]\d+)?|(1\d{9})(?:\d{3}){1,3}(?:\.0)?", re.ASCII)
_COMPACT_DAY = re.compile(r"((?:19|20)\d{6})(?:\.0)?", re.ASCII)
_PERIOD = re.compile(r"(\d{4})(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?")


def iso_time(text: str) -> datetime:
    """A date or a time in ISO 8601. One with a zone is given in UTC."""
    return _in_utc(datetime.fromisoformat(text))


def table_time(text: str, order: str) -> datetime:
    """A table's date, whose numbers are in the order "dmy", "mdy" or "ymd". One with a zone is in UTC."""
    if date := _NUMERIC_DATE.fullmatch(text):
        return _unambiguous_time(_year_first(date, order))
    if _WORDED_DATE.fullmatch(text):
        return _unambiguous_time(text)
    raise ValueError(text)


def is_serial_day(text: str) -> bool:
    return bool(_SERIAL_DAY.fullmatch(text))


def counted_time(text: str) -> datetime:
    """A number as a time, to the second: a spreadsheet's day, Unix time in any unit, or 20240325."""
    if is_serial_day(text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime(1970, 1, 1) + timedelta(seconds=int(unix[1] or unix[2]))
    if day := _COMPACT_DAY.fullmatch(text):
        return datetime.fromisoformat(day[1])
    raise ValueError(text)


def camera_time(text: str) -> datetime:
    """The time in a file's metadata as its clock showed it. A zone, or whatever else follows, is ignored."""
    if date := _CAMERA_DATE.match(text):
        year, month, day = int(date[1]), int(date[2] or 0) or 1, int(date[3] or 0) or 1  # 00 is "not known"
        hour, minute, second = (int(part or 0) for part in date.groups()[3:])
        time = datetime(year, month, day, 0 if hour == 24 else hour, minute, second)  # as some Androids count
    else:
        from email.utils import parsedate_to_datetime  # PNG recommends the dates of e-mail

        time = parsedate_to_datetime(text).replace(tzinfo=None)
    if half_of_day := _HALF_OF_DAY.search(text):
        return time.replace(hour=time.hour % 12 + (12 if half_of_day[1] in "Pp" else 0))
    return time


def period(text: str) -> tuple[datetime, datetime]:
    """The start and the end of a year, a month, a day or a second."""
    date = _PERIOD.fullmatch(text)
    if not date:
        start = iso_time(text)
        return start, start + timedelta(seconds=1)
    year, month, day = (int(part or 1) for part in date.groups())
    start = datetime(year, month, day)
    if date[3]:
        return start, start + timedelta(days=1)
    if date[2]:
        return start, datetime(year + month // 12, month % 12 + 1, 1)
    return start, datetime(year + 1, 1, 1)


def _year_first(date: re.Match[str], order: str) -> str:
    first, separator, second, third, time = date.groups()
    is_short_iso = order == "ymd" and separator == "-" and len(first) == len(second) == len(third) == 2
    if len(first) == 4 or is_short_iso:
        year, month, day = first, second, third
    elif len(third) == 1 or order == "ymd" or (order == "mdy" and separator == "."):
        raise ValueError(date[0])  # a version number, or an order that nobody writes this way
    else:
        year, month, day = (third, second, first) if order == "dmy" else (third, first, second)
    full_year = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
    return f"{datetime(full_year, int(month), int(day)).date()} {time or '00:00'}"


@lru_cache(maxsize=4096)
def _unambiguous_time(text: str) -> datetime:
    try:
        return iso_time(text)
    except ValueError:  # dateutil knows many more spellings, and is a hundred times slower
        from dateutil.parser import parse

        return _in_utc(parse(text))


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
