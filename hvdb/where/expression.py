"""Reading an expression: its field, its test and its values."""

import csv
import re
import unicodedata
from dataclasses import dataclass

from hvdb.errors import InputError, NotFoundError, Remedy, suggest
from hvdb.filters import FieldPath
from hvdb.folding import fold
from hvdb.ports import FieldKind
from hvdb.storage.base import Fields

BOUNDS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_OPERATOR = re.compile(r"==|!=|!~|<=|>=|=|<|>|~")
_MAX_OPERATORS_IN_A_NAME = 8


@dataclass(frozen=True)
class Expression:
    """One test of one field. `color=` is read as the negation of "color has a value"."""

    typed: str
    name: str
    path: FieldPath
    kind: FieldKind
    test: str  # "=", "~", one of BOUNDS, or "filled"
    is_negated: bool
    operand: str  # all that follows the operator

    @property
    def values(self) -> list[str]:
        """The operand's items, which commas part and quotes hold together."""
        try:
            return [value.strip() for value in next(csv.reader([self.operand], skipinitialspace=True))]
        except csv.Error:
            raise _unreadable(self.typed) from None


def parse(typed: str, fields: Fields) -> Expression:
    """Read an expression such as "color=red,blue".

    Raises:
        NotFoundError: Its field is not among `fields`.
        InputError: It is no expression, or its operator does not suit the field.
    """
    name, operator, operand = _split(typed, fields)
    path, kind = find_field(name, fields)
    test = operator if operator in BOUNDS else operator[-1]
    is_negated = operator.startswith("!")
    if test in BOUNDS and kind in ("text", "bool"):
        allowed = "=, != and ~" if kind == "text" else "= and !="
        way_out = (
            " If it should, ingest its catalogue with a new name for the column." if kind == "text" else ""
        )
        raise InputError(f"{name!r} holds no numbers or dates, so it takes {allowed} only.{way_out}")
    if test == "~" and kind != "text":
        raise InputError(f"{name!r} holds no text, so it does not take ~.")
    if test != "=" and not operand.strip('", '):
        raise _unreadable(typed)
    if operand in ("", '""'):
        test, is_negated = "filled", not is_negated
    return Expression(typed, name, path, kind, test, is_negated, operand)


def find_field(name: str, fields: Fields) -> tuple[FieldPath, FieldKind]:
    """Look a field up, whatever the case and accents of its name.

    Raises:
        NotFoundError: There is no such field.
        InputError: Several fields differ only in accents, and the name is none of theirs exactly.
    """
    matches = _fields_named(name, fields)
    if not matches:
        raise NotFoundError(
            f"Unknown field {name!r}.{suggest(name, fields)} Known fields: {', '.join(sorted(fields))}."
        )
    if len(matches) > 1:
        raise InputError(f"The field {name!r} may be {' or '.join(map(repr, matches))}. Type its accents.")
    return fields[matches[0]]


def _fields_named(name: str, fields: Fields) -> list[str]:
    tidy = " ".join(name.split()).lower()
    for spelling in (tidy, unicodedata.normalize("NFC", tidy), tidy.replace("[].", ".")):
        if spelling in fields:
            return [spelling]
    folded = fold(name)
    return [known for known in fields if fold(known) == folded]


def _split(typed: str, fields: Fields) -> tuple[str, str, str]:
    """A column's name may hold an operator, as "size ~ cm" does. The longest known name wins."""
    operators = list(_OPERATOR.finditer(typed))[: _MAX_OPERATORS_IN_A_NAME + 1]
    splits = [(typed[: each.start()].strip(), each[0], typed[each.end() :].strip()) for each in operators]
    known = [split for split in splits if _fields_named(split[0], fields)]
    if known:
        return known[-1]
    if not splits or not splits[0][0]:
        raise _unreadable(typed)
    return splits[0]


def _unreadable(typed: str) -> InputError:
    examples = "color=red,blue or name~shirt or "
    return InputError(
        f"Cannot read the filter {typed!r}.",
        Remedy("Write it like {}.", f"{examples}'year>=2012'", f"{examples}year>=2012"),
    )
