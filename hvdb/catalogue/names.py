"""What a column's name says of its cells, where they look like numbers and are none."""

import re

_WORD_START = r"(.*[\W_])?"
_THING = r"(product|item|article|artikel|art|part|model|style|variant|image|order|serial|catalog(ue)?)[\W_]*"
_CODE = re.compile(
    rf"{_WORD_START}(({_THING})?(id|sku|code|ref|r[eé]f[eé]rence)|(ean|gtin|upc|isbn)[\W_]?\d*|barcode|mpn|asin|"
    rf"c[oó]digo|codice|артикул|{_THING}(number|nummer|no|nr|#))s?\W*"
)
# Only as the whole name: a "cost per item" is a number.
_CODED_THING = re.compile(
    r"((product|supplier|vendor|manufacturer)[\W_]*)?(article|art[ií]culo|artikel|art|item|part|modell?o?|style|serial)\W*"
)
_EVENT = r"(added|created?|updated?|modified|changed|published|released|uploaded|taken|expires|expiry)"
_DATE = re.compile(
    rf"{_WORD_START}(date|fecha|дата|timestamp|epoch)([\W_].*)?|.*(?<!candi)(?<!man)date|.*datum|date(time|{_EVENT})|"
    rf"(last[\W_]?)?{_EVENT}[\W_]?(at|on|time|utc)?|.*ed[\W_](at|on)"
)


def is_named_like_codes(name: str) -> bool:
    """True of a column such as `variant sku`, `ean13`, `model` or `part no.`"""
    return bool(_CODE.fullmatch(name) or _CODED_THING.fullmatch(name))


def is_named_like_dates(name: str) -> bool:
    """True of a column such as `release date`, `added` or `created_at`."""
    return bool(_DATE.fullmatch(name)) and not is_named_like_codes(name)
