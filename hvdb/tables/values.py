"""Cells to typed values. A column takes a kind only if all its cells fit, and nothing is guessed."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from hvdb.errors import InputError
from hvdb.ports import FieldKind
from hvdb.progress import log
from hvdb.tables.table import Table

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Value = str | int | float | bool | None
Reading = dict[str, Value]  # each distinct cell of a column, with its value

_MISSING = re.compile(r"|-|n/?a|nan|null|none|#(n/a|div/0!|value!|ref!|num!|name\?)", re.IGNORECASE)
_CURRENCY = "$€£¥₹"
_EXACT_INTEGERS = 10**15  # longer runs of digits are codes, and a filter's float64 would round them
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?((0|[1-9]\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
        rf"([{decimal}]\d+([eE][-+]?\d\d?)?)?|[{decimal}]\d+|\d[eE][-+]\d\d?)",
        re.ASCII,
    )
    for mark, decimal, group in (("point", ".", ", '’"), ("comma", ",", ". '’"))
}
_WIDE_TO_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_TIME = r"(?:[T, ]+(\d\d?:\d\d.*))?"
_NUMERIC_DATE = re.compile(rf"(\d{{4}}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d?){_TIME}", re.ASCII)
_WORDED_DATE = re.compile(
    r"([a-z]+,? )?"  # the weekday
    r"(\d\d?(st|nd|rd|th|\.)?[- ][a-z]{3,9}|[a-z]{3,9}\.? \d\d?(st|nd|rd|th)?)"  # 3 Apr, or Apr 3
    rf"[-,. ]+(\d\d|\d{{4}}){_TIME}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Spelling:
    """How a file writes what could be read in two ways. Needed only where its own values do not tell."""

    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None


def typed_columns(
    table: Table, names: Sequence[str], as_text: set[str], spelling: Spelling
) -> dict[str, tuple[FieldKind, list[Value]]]:
    """Each column's kind and values; None is a blank. Columns with no value at all are left as text."""
    cells = {name: table.values(name) for name in names}
    readings = {name: ("text", {}) if name in as_text else _readings(set(cells[name])) for name in names}
    # A column that can be read in one way only settles the question for its neighbours.
    evident = {next(iter(ways)) for _, ways in readings.values() if len(ways) == 1}
    if table.separator == "," and "comma" not in evident:
        evident.add("point")
    chosen: set[str | None] = {spelling.date_order, spelling.decimal_mark}
    columns: dict[str, tuple[FieldKind, list[Value]]] = {}
    for name, (kind, ways) in readings.items():
        if not ways:
            if name not in as_text:
                _warn_of_stray_text(table, name, cells[name])
            columns[name] = "text", [cell or None for cell in cells[name]]
            continue
        likely = (
            [way for way in ways if way in chosen] or [way for way in ways if way in evident] or list(ways)
        )
        first = ways[likely[0]]
        for line, cell in zip(table.lines, cells[name], strict=True):
            if len(meanings := {ways[way].get(cell) for way in likely}) > 1:
                option = "--date-order" if kind == "date" else "--decimal-mark"
                raise InputError(
                    f"{table.file}, line {line}: {cell!r} in {name!r} is ambiguous: it could be "
                    f"{' or '.join(sorted(map(str, meanings)))}. Say which with {option} {'|'.join(likely)}."
                )
        values = [first.get(cell) for cell in cells[name]]
        if kind == "number" and any(isinstance(value, float) for value in first.values()):
            columns[name] = "float", [value if value is None else float(value) for value in values]
        else:
            columns[name] = "integer" if kind == "number" else "date" if kind == "date" else "bool", values
    return columns


def _warn_of_stray_text(table: Table, name: str, cells: list[str]) -> None:
    """One note in a column of prices makes it text, and `<` and `>` then stop working on it."""
    digits = re.compile(r"[-+\d.,/: ]+")
    stray = [
        (line, cell)
        for line, cell in zip(table.lines, cells, strict=True)
        if cell and not digits.fullmatch(cell)
    ]
    if 0 < len(stray) <= sum(map(bool, cells)) / 3:
        log.warning("The column %r is kept as text, as line %d has %r.", name, stray[0][0], stray[0][1][:50])


def _readings(cells: set[str]) -> tuple[str, dict[str, Reading]]:
    """The kind of a column, and each way in which all its cells can be read as that."""
    present = [cell for cell in cells if not _MISSING.fullmatch(cell)]
    currencies = {sign for cell in present for sign in cell[0] + cell[-1] if sign in _CURRENCY}
    sign = currencies.pop() if len(currencies) == 1 else ""  # prices in several currencies stay text
    readers: dict[str, tuple[Callable[[str, str], Value], tuple[str, ...]]] = {
        "bool": (lambda cell, _: bool(("false", "true").index(cell.lower())), ("english",)),
        "number": (lambda cell, mark: _number(cell.strip(sign + " "), mark), ("point", "comma")),
        "date": (_date, ("dmy", "mdy", "ymd")),
    }
    for kind, (read, ways) in readers.items():
        found = {}
        for way in ways:
            with suppress(ValueError, OverflowError):
                found[way] = {cell: read(cell, way) for cell in present}
        if present and found:
            return kind, found
    return "text", {}


def _number(cell: str, mark: str) -> Value:
    cell = cell.translate(_WIDE_TO_ASCII)
    if not _NUMBERS[mark].fullmatch(cell):
        raise ValueError(cell)
    plain = re.sub(r"[^-+\deE.]" if mark == "point" else r"[^-+\deE,]", "", cell).replace(",", ".")
    if not plain.lstrip("+-").isdigit():
        return float(plain)
    if abs(int(plain)) >= _EXACT_INTEGERS or (cell[0] == "+" and len(plain) > 8):  # a code, a phone number
        raise ValueError(cell)
    return int(plain)


def _date(cell: str, order: str) -> Value:
    if match := _NUMERIC_DATE.fullmatch(cell):
        first, separator, second, third, time = match.groups()
        if len(first) == 4 or (
            order == "ymd" and len(first) == len(second) == len(third) == 2 and separator == "-"
        ):
            year, month, day = first, second, third
        elif len(third) == 1 or order == "ymd" or (order == "mdy" and separator == "."):
            raise ValueError(cell)  # a version number, or an order that nobody writes this way
        else:
            year, month, day = (third, second, first) if order == "dmy" else (third, first, second)
        full_year = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
        cell = f"{datetime(full_year, int(month), int(day)).date()} {time or ''}"
    elif not _WORDED_DATE.fullmatch(cell):
        raise ValueError(cell)
    return _iso(cell)


@lru_cache(maxsize=4096)
def _iso(text: str) -> str:
    from dateutil.parser import parse

    moment = parse(text)
    moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return moment.isoformat().removesuffix("T00:00:00")
