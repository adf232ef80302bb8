"""Reading one cell as a number, a date or a truth value. Each reader raises ValueError if it is not one.

The hard part is to refuse what is no number. price-parser finds one in "5 kg" and "CAD100", and drops the
minus of "-$5". Babel takes the codes 007 and 12E3, and refuses "1 234".
"""

import re
from functools import lru_cache

from hvdb.catalogue.cells import EXACT_INTEGERS, Item, with_plain_spaces
from hvdb.dates import counted_time, table_time

Value = str | int | float | bool

_ZERO_DATE = r"(0000[-/.:]00[-/.:]00|00[-/.]00[-/.]00(00)?)([T ]00:00(:00(\.0+)?)?Z?)?"
ZERO_DATE = re.compile(_ZERO_DATE)  # how MySQL and cameras write that there is no date
MISSING = re.compile(
    rf"|-|n/?a|nan|null|none|#(n/a|div/0!|value!|ref!|num!|name\?)|{_ZERO_DATE}", re.IGNORECASE
)

# Only what is not also a word or a unit: PEN 12 is a product, and 12 Ft a length.
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN|RSD|TRY|RUB|UAH|KZT|BRL|"
    "MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|QAR|KWD|ILS|PKR|BDT|LKR|KRW|HKD|TWD|SGD|MYR|THB|IDR|PHP|VND"
)
_CURRENCY_WORDS = r"[kK]r|zł|Kč|lei|TL|Rs|Rp|S?Fr|руб|грн|лв|[eE]uros?|eur|usd|円|元|원"
_CURRENCY_SIGN = r"(?:[A-Z]{1,2}|CDN)?[$£¥]|[€฿￥￡＄\u20a0-\u20bf]"
_CURRENCY = rf"(?:{_CURRENCY_SIGN}|(?:{_CURRENCY_CODES}|{_CURRENCY_WORDS})\.?)"
_PRICE = re.compile(
    # A code that touches the digits, as in CAD100, is more often a product's.
    rf"(?P<sign>[-+−]?)(?:(?P<before>{_CURRENCY})(?<![A-Z]{{3}}(?=\d)) *)?"
    rf"(?P<amount>[-+−－]?[\d.,．，][-+\d.,．， '’eE]*?)(?:[,.:][-–])? *(?P<after>{_CURRENCY})?"
)

# An accountant's minus. It takes cents to be sure, as (2) may be a footnote and 12- an age.
_AMOUNT = r"(\d[\d., '’]*[.,]\d\d)"
_DEBIT = re.compile(rf"\({_AMOUNT}\)|{_AMOUNT}-")
_MAX_NUMBER_LENGTH = 100
_GROUPED_BARCODE = re.compile(r"\d{1,3}([,.\s])\d{3}(?:\1\d{3}){2,}")  # by a spreadsheet's number format
_SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?[eE]\+(\d\d)")
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})", re.ASCII)
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?((0|[1-9]\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
        rf"([{decimal}]\d+([eE][-+]?\d\d?)?)?|[{decimal}]\d+|\d[eE][-+]\d\d?)",
        re.ASCII,
    )
    for mark, decimal, group in (("point", ".", ", '’"), ("comma", ",", ". '’"))
}
_TO_PYTHON_NUMBER = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}
_WIDE_TO_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")


def read_bool(cell: Item, _way: str) -> Value:
    """True or false, in any case."""
    return bool(("false", "true").index(str(cell).lower()))


@lru_cache(maxsize=1 << 16)  # each way of reading a block asks again
def split_price(cell: str) -> tuple[str, str]:
    """A cell's amount and its currency, or the cell and "" if it is no price."""
    if len(cell) > _MAX_NUMBER_LENGTH:
        return cell, ""
    in_brackets = cell.startswith("(") and cell.endswith(")")  # an accountant's minus
    match = _PRICE.fullmatch(f"-{cell[1:-1]}" if in_brackets else cell)
    if not match or not (match["before"] or match["after"]):
        return cell, ""
    currency = " ".join(filter(None, match.group("before", "after")))
    return match["sign"] + match["amount"].strip(), currency.removesuffix(".").lower()


def read_number(cell: Item, mark: str) -> Value:
    """A number or a price whose decimal mark is a "point" or a "comma"."""
    if isinstance(cell, float):
        return cell
    if _PLAIN_INTEGER.fullmatch(cell):
        return int(cell)
    if len(cell) > _MAX_NUMBER_LENGTH:
        raise ValueError(cell)
    if not _NUMBERS[mark].fullmatch(cell):
        cell = split_price(with_plain_spaces(cell))[0].translate(_WIDE_TO_ASCII)
        if debit := _DEBIT.fullmatch(cell):
            cell = f"-{debit[1] or debit[2]}"
        if not _NUMBERS[mark].fullmatch(cell):
            raise ValueError(cell)
    plain = cell.translate(_TO_PYTHON_NUMBER[mark])
    if not plain.lstrip("+-").isdigit():
        return float(plain)
    is_phone_number = cell[0] == "+" and len(plain) > 8
    if is_phone_number or abs(int(plain)) >= EXACT_INTEGERS:
        raise ValueError(cell)
    return int(plain)


def read_date(cell: Item, order: str) -> Value:
    """A date in the order "dmy", "mdy" or "ymd", as ISO 8601. A time with a zone is given in UTC."""
    return table_time(with_plain_spaces(str(cell)), order).isoformat().removesuffix("T00:00:00")


def read_date_or_count(cell: Item, order: str) -> Value:
    """As `read_date`, and also a number that counts days or seconds."""
    try:
        return counted_time(str(cell)).isoformat().removesuffix("T00:00:00")
    except ValueError:
        return read_date(cell, order)


def read_code(cell: Item, _way: str) -> Value:
    """A code is a number only if that is written just as the code is, or as a program has rewritten it."""
    text = str(cell).removesuffix(".0")
    if grouped := _GROUPED_BARCODE.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _PLAIN_INTEGER.fullmatch(text):
        raise ValueError(cell)
    return int(text)


def is_cut_code(text: str) -> bool:
    """True of 4.00638E+12, which is all that a spreadsheet keeps of a long code."""
    number = _SCIENTIFIC.fullmatch(text)
    return number is not None and len(number[1] or "") < int(number[2])
