"""The user's columns: their kinds, and how new values meet stored ones."""

import math
import re

from hvdb.ports import FieldKind, Payload

_LAST_DIGIT = 2e-15
_KIND_OF_TYPE: dict[type, FieldKind] = {str: "text", bool: "bool", int: "integer", float: "float"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?")


def kind_of(value: object) -> FieldKind | None:
    """Of a stored value, or of the items of a list. None if a filter cannot match it."""
    if isinstance(value, list) and value:
        return kind_of(value[0])
    return "date" if isinstance(value, str) and _DATE.fullmatch(value) else _KIND_OF_TYPE.get(type(value))


def common_kind(stored: FieldKind | None, new: FieldKind) -> FieldKind:
    """The kind that holds the values of both."""
    if stored in (None, new):
        return new
    return "float" if {stored, new} == {"integer", "float"} else "text"


def merge_columns(stored: Payload, row: Payload) -> Payload:
    """A row's values win, its blanks (None) erase, and columns that it does not have stay."""
    return {name: value for name, value in (stored | row).items() if value is not None}


def same_values(first: object, second: object) -> bool:
    """Equality for what has been through Qdrant, which may read a float back wrong in its last digit."""
    if first == second:
        return True
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=_LAST_DIGIT)
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_values(first[name], second[name]) for name in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same_values, first, second))
    return False
