"""The date in a file's name, which is all that chat apps and screenshots leave.

A run of digits may be a barcode. So it counts only before a time, or beside an app's own mark.
"""

import re
import unicodedata
from datetime import datetime, timedelta

from hvdb.media.metadata.taken import Date, DateSource

_YEAR, _MONTH, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>\d\d)", r"(?P<day>\d\d)"
_DIGITS_OF_A_DATE = _YEAR + _MONTH + _DAY
_TIME = (
    r"(?P<hour>\d\d|\d(?=\D))(?P<gap>[-_.: ]?)(?P<minute>\d\d)(?P=gap)(?P<second>\d\d)(?:\d{2,3})?(?!\d)"
    r"(?:\s?(?P<half>[ap]\.?\s?m|[πμ]\.?μ)(?![^\W_]))?"
)
# After "at" in any language, unless it is a second date.
_ANY_TIME = rf"(?P<words>\D{{1,10}})(?!\d\d?[-.]\d\d[-.](?:19|20)\d\d(?!\d)){_TIME}"
_MORNING = re.compile("오전|午前|上午|凌晨|清晨|早上|ÖÖ")
_AFTERNOON = re.compile("오후|午後|下午|中午|傍晚|晚上|ÖS")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<name>{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_START = r"(?<![^\W_])(?<!\d[-.])"  # not in the middle of a code
_LAST_YEAR = rf"{_YEAR}(?:{_ANY_TIME}|(?![-.]?\d))"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # Screenshot 2021-03-14 at 15.09.26
        rf"(?<!\d){_YEAR}(?P<mark>[-_. ]){_MONTH}(?P=mark){_DAY}(?:{_ANY_TIME}|(?!\d))",
        rf"(?P<utc>^PXL_)?(?<!\d){_DIGITS_OF_A_DATE}[-_ T]{_TIME}",
        rf"^(?:IMG|VID|Screenshot)[-_]?{_DIGITS_OF_A_DATE}{_TIME}",
        rf"(?<!\d){_DIGITS_OF_A_DATE}-WA\d",  # WhatsApp
        rf"@{_DAY}-{_MONTH}-{_YEAR}_{_TIME}",  # Telegram's export
        r"^(?:(?:微信|QQ)(?:[图圖]片|截[图圖])|(?:WeChat|Weixin) (?:Image|Screenshot))_?"
        rf"{_DIGITS_OF_A_DATE}(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)",
        rf"{_START}{_MONTH_NAME}[-_ ](?P<day>\d\d?),?[-_ ]{_LAST_YEAR}",
        rf"{_START}(?P<day>\d\d?)\.?[-_ ]{_MONTH_NAME},?[-_ ]{_LAST_YEAR}",
        rf"{_START}(?P<one>\d\d?)(?P<mark>[-.])(?P<other>\d\d?)(?P=mark){_LAST_YEAR}",
    )
]
_MILLISECONDS = re.compile(r"(?:FB_IMG_|FB_VID_|mmexport|wx_camera_)(1\d{12})(?!\d)")  # Facebook, WeChat


def dates_in(name: str) -> tuple[Date, ...]:
    """The one date that a file's name holds, or none."""
    if found := _MILLISECONDS.match(name):
        clock = datetime(1970, 1, 1) + timedelta(seconds=int(found[1]) // 1000)
        return (Date(DateSource.NAME, clock, timedelta(0)),)
    name = unicodedata.normalize("NFC", name)  # macOS takes Hangul apart
    end = 0  # in 04-03-2021-10-09-26, the year and the time would pass for another date
    for found in sorted(filter(None, (form.search(name) for form in _FORMS)), key=re.Match.start):
        if found.start() >= end and (date := _date(found.groupdict())):
            return (date,)
        end = found.end()
    return ()


def _date(parts: dict[str, str | None]) -> Date | None:
    year, month, day, hour, minute, second = (
        int(parts.get(name) or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    if month_name := parts.get("name"):
        month = next(n for n, each in enumerate(_MONTHS, 1) if re.match(each, month_name, re.IGNORECASE))
    elif parts.get("one"):
        month, day = sorted(int(parts[name] or 0) for name in ("one", "other"))
        if month < day <= 12:  # either may be the month
            return None
    half, words = (parts.get("half") or "").lower(), parts.get("words") or ""
    if half.startswith(("p", "μ")) or _AFTERNOON.search(words):
        hour += 12 if hour < 12 else 0
    elif hour == 12 and (half or _MORNING.search(words)):
        hour = 0
    try:
        clock = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    is_in_the_future = clock > datetime.now() + timedelta(days=2)
    return (
        None if is_in_the_future else Date(DateSource.NAME, clock, timedelta(0) if parts.get("utc") else None)
    )
