"""Tests of numbers, dates and flags, which the store runs by itself."""

import math
import re
import sys
from contextlib import suppress
from typing import Any

from hvdb.dates import iso_time, period
from hvdb.errors import InputError, StoreError
from hvdb.filters import AnyOf, Between, Condition, FieldPath, Not, OneOf
from hvdb.ports import FieldKind, Store
from hvdb.progress import log
from hvdb.schema.columns import kind_of
from hvdb.schema.payload import FAVOURITE, lookup
from hvdb.where.expression import BOUNDS, Expression
from hvdb.where.nearest import warn_of_no_match

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WANTED = {"date": "a date like 2024, 2024-06 or 2024-06-01", "bool": "true or false"}
_ONE_NUMBER_OR_TWO = re.compile(r"\d+,\d\d|\d\d?,\d{3}(\.\d+)?")
_EARLIEST = "0001-01-01T00:00:00"
_MAX_CHECKED = 5  # of one expression's values, for a warning
_SAMPLE = 64
_MAX_SAMPLES = 8


def quantity_condition(store: Store, expression: Expression) -> Condition:
    """The expression's test, before any negation.

    Raises:
        InputError: A value is not of the field's kind.
    """
    try:
        conditions = _conditions(expression)
    except (ValueError, KeyError, OverflowError):
        wanted = _WANTED.get(expression.kind, "a number like 1200 or 19.99")
        raise InputError(f"In the filter {expression.typed!r}, {expression.name!r} needs {wanted}.") from None
    if (
        expression.test == "="
        and expression.kind == "float"
        and _ONE_NUMBER_OR_TWO.fullmatch(expression.operand)
    ):
        log.warning(
            "%r asks for %s or %s. Write one number without a comma.", expression.typed, *expression.values
        )
    if expression.test == "=":
        for typed, condition in zip(expression.values[:_MAX_CHECKED], conditions, strict=False):
            if isinstance(condition, Between) and not _sample(store, condition, 1):
                warn_of_no_match(expression, typed, _neighbours(store, condition))
    return conditions[0] if len(conditions) == 1 else AnyOf(conditions)


def _conditions(expression: Expression) -> list[Condition]:
    """Any one of them may hold."""
    path, kind, test = expression.path, expression.kind, expression.test
    if test == "filled":
        if kind == "bool":
            return [OneOf(path, [True]), OneOf(path, [False])]
        return [Between(path, gte=_EARLIEST if kind == "date" else -sys.float_info.max)]
    if test in BOUNDS:
        return [_bound(path, kind, test, expression.operand)]
    if path == FAVOURITE:  # only a true one is stored
        is_set = OneOf(path, [True])
        return [is_set if _FLAGS[value.lower()] else Not(is_set) for value in expression.values]
    if kind == "bool":
        return [OneOf(path, [_FLAGS[value.lower()]]) for value in expression.values]
    if kind == "date":
        return [Between(path, gte=start, lt=end) for start, end in map(_iso_period, expression.values)]
    return [Between(path, gte=number, lte=number) for number in map(_number, expression.values)]


def _bound(path: FieldPath, kind: FieldKind, operator: str, text: str) -> Condition:
    if kind != "date":
        return Between(path, **{BOUNDS[operator]: _number(text)})
    start, end = _iso_period(text)
    edge = start if operator in ("<", ">=") else end
    return Between(path, lt=edge) if "<" in operator else Between(path, gte=edge)


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = _as_a_catalogue_writes_it(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def _as_a_catalogue_writes_it(text: str) -> float:
    """Such as €20, 19,99 or 1,200.50. One that may be read in two ways is refused."""
    from hvdb.catalogue.values import read_number

    readings = set()
    for mark in ("point", "comma"):
        with suppress(ValueError):
            readings.add(float(str(read_number(text, mark))))
    if len(readings) != 1:
        raise ValueError(text)
    return readings.pop()


def _iso_period(text: str) -> tuple[str, str]:
    start, end = period(text)
    return start.isoformat(), end.isoformat()


def _neighbours(store: Store, empty: Between) -> list[Any]:
    """The stored values just below and just above a range that holds none."""
    assert empty.gte is not None
    try:
        found = [_next_value(store, empty.path, empty.gte, upwards=upwards) for upwards in (False, True)]
    except StoreError:  # strict mode refuses a range where the index is for exact values only
        return []
    return [value for value in found if value is not None]


def _next_value(store: Store, path: FieldPath, edge: Any, *, upwards: bool) -> Any:
    """Close in on the edge, by asking each time for points between it and the nearest value so far.

    Ids that say nothing of the value cut the range to a 64th at each step. With others this may give up.
    """
    nearest = None
    for _ in range(_MAX_SAMPLES):
        low, high = (edge, nearest) if upwards else (nearest, edge)
        values = [
            value
            for value in _comparable(_sample(store, Between(path, gt=low, lt=high), _SAMPLE), edge)
            if (low is None or low < value) and (high is None or value < high)
        ]
        if not values:
            return nearest
        nearest = min(values) if upwards else max(values)
    return None


def _sample(store: Store, condition: Between, size: int) -> list[Any]:
    """The values of the first points that pass, with every item of a list."""
    page = next(store.scroll([condition], batch=size), None)
    values = [lookup(payload, condition.path) for payload in page.payloads] if page else []
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _comparable(values: list[Any], edge: object) -> list[Any]:
    """Those of the edge's kind. Times are all given one spelling, so that they sort as text."""
    if not isinstance(edge, str):
        return [value for value in values if kind_of(value) in ("integer", "float")]
    times = []
    for value in values:
        with suppress(TypeError, ValueError, OverflowError):
            times.append(iso_time(value).isoformat())
    return times
