"""The date in a file's name, which is all that chat apps and screenshots leave.

A run of digits may be a barcode. So it counts only before a time, or beside an app's own mark.
"""

import re
from datetime import datetime, timedelta

from hvdb.media.metadata.taken import Date, DateSource

_YEAR, _MONTH, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>\d\d)", r"(?P<day>\d\d)"
_DIGITS_OF_A_DATE = _YEAR + _MONTH + _DAY
_TIME = (
    r"(?P<hour>\d\d|\d(?=\D))(?P<gap>[-_.: ]?)(?P<minute>\d\d)(?P=gap)(?P<second>\d\d)(?:\d{2,3})?(?!\d)"
    r"(?:\s?(?P<half>[ap])m\b)?"
)
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # Screenshot 2021-03-14 at 15.09.26, with "at" in any language
        rf"(?<!\d){_YEAR}(?P<mark>[-_. ]){_MONTH}(?P=mark){_DAY}(?:\D{{1,10}}{_TIME}|(?!\d))",
        rf"(?P<utc>^PXL_)?(?<!\d){_DIGITS_OF_A_DATE}[-_ T]{_TIME}",
        rf"^(?:IMG|VID|Screenshot)[-_]?{_DIGITS_OF_A_DATE}{_TIME}",
        rf"(?<!\d){_DIGITS_OF_A_DATE}-WA\d",  # WhatsApp
        rf"@{_DAY}-{_MONTH}-{_YEAR}_{_TIME}",  # Telegram's export
    )
]
_MILLISECONDS = re.compile(r"(?:FB_IMG_|FB_VID_|mmexport|wx_camera_)(1\d{12})(?!\d)")  # Facebook, WeChat


def dates_in(name: str) -> tuple[Date, ...]:
    """The one date that a file's name holds, or none."""
    if found := _MILLISECONDS.match(name):
        clock = datetime(1970, 1, 1) + timedelta(seconds=int(found[1]) // 1000)
        return (Date(DateSource.NAME, clock, timedelta(0)),)
    for form in _FORMS:
        if (found := form.search(name)) and (date := _date(found.groupdict())):
            return (date,)
    return ()


def _date(parts: dict[str, str | None]) -> Date | None:
    year, month, day, hour, minute, second = (
        int(parts.get(name) or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    if half := parts.get("half"):
        hour = hour % 12 + (12 if half in "Pp" else 0)
    try:
        clock = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    is_in_the_future = clock > datetime.now() + timedelta(days=2)
    return (
        None if is_in_the_future else Date(DateSource.NAME, clock, timedelta(0) if parts.get("utc") else None)
    )
