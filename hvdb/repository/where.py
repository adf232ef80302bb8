"""`--where` expressions to filters."""

import csv
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from hvdb.errors import InputError, NotFoundError, Remedy, suggest
from hvdb.files import absolute
from hvdb.filters import AnyOf, Between, Condition, FieldPath, Filter, Native, Not, OneOf
from hvdb.ports import FieldKind
from hvdb.repository.base import Fields, Repository
from hvdb.schema.payload import FOLDERS, PATH
from hvdb.text import storable

Where = str | Iterable[object] | object | None

_EXPRESSION = re.compile(r"([^=!<>]+)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_BOUNDS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_BOOLS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

NARROW = Remedy("Narrow it with {}.", "--where", "where=")


def find_field(name: str, fields: Fields) -> tuple[FieldPath, FieldKind]:
    if found := fields.get(" ".join(name.split()).lower()):
        return found
    raise NotFoundError(
        f"Unknown field {name!r}.{suggest(name, fields)} Known fields: {', '.join(sorted(fields))}."
    )


def make_filter(repository: Repository, where: Where) -> Filter:
    """From an expression, a store's own filter, or a list of them."""
    parts = [] if where is None else list(where) if isinstance(where, list | tuple) else [where]
    fields = repository.fields() if any(isinstance(part, str) for part in parts) else {}
    return [parse(part, fields) if isinstance(part, str) else Native(part) for part in parts]


def parse(expression: str, fields: Fields) -> Condition:
    match = _EXPRESSION.fullmatch(expression.strip())
    if not match or not match[3].strip():
        raise InputError(
            f"Cannot read the filter {expression!r}. Write it like color=red,blue or 'year>=2012'."
        )
    name, operator, text = (part.strip() for part in match.groups())
    path, kind = find_field(name, fields)
    if operator in _BOUNDS and kind in ("text", "bool"):
        raise InputError(f"{name!r} holds no numbers or dates, so it takes = and != only.")
    try:
        if operator in _BOUNDS:
            return _bound(path, kind, operator, text)
        values = [value.strip() for value in next(csv.reader([text], skipinitialspace=True))]
        condition = _equal(path, kind, [text, *values] if kind == "text" else values)
    except (ValueError, KeyError, OverflowError, csv.Error):
        wanted = {"date": "a date like 2024, 2024-06 or 2024-06-01", "bool": "true or false"}.get(
            kind, "a number"
        )
        raise InputError(f"In the filter {expression!r}, {name!r} needs {wanted}.") from None
    return Not(condition) if operator == "!=" else condition


def _bound(path: FieldPath, kind: FieldKind, operator: str, text: str) -> Condition:
    if kind != "date":
        return Between(path, **{_BOUNDS[operator]: _number(text)})
    start, end = _period(text)
    edge = start if operator in ("<", ">=") else end
    return Between(path, lt=edge) if "<" in operator else Between(path, gte=edge)


def _equal(path: FieldPath, kind: FieldKind, values: list[str]) -> Condition:
    if kind == "text":
        spellings = {form for v in values for form in (v, v.lower(), v.upper(), v.title(), v.capitalize())}
        if path in (PATH, FOLDERS):
            spellings = {form for value in values if value for form in (value.rstrip("/\\"), absolute(value))}
        return OneOf(path, sorted(map(storable, spellings)))
    if kind == "bool":
        return AnyOf([OneOf(path, [_BOOLS[value.lower()]]) for value in values])
    if kind == "date":
        return AnyOf([Between(path, gte=start, lt=end) for start, end in map(_period, values)])
    return AnyOf([Between(path, gte=number, lte=number) for number in map(_number, values)])


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _period(text: str) -> tuple[str, str]:
    """The start and the end of a year, a month, a day or a second."""
    if match := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", text):
        year, month, day = (int(part or 1) for part in match.groups())
        start = datetime(year, month, day)
        if match[3]:
            end = start + timedelta(days=1)
        else:
            end = datetime(year + month // 12, month % 12 + 1, 1) if match[2] else datetime(year + 1, 1, 1)
    else:
        start = datetime.fromisoformat(text)
        start = start.astimezone(UTC).replace(tzinfo=None) if start.tzinfo else start
        end = start + timedelta(seconds=1)
    return start.isoformat(), end.isoformat()
