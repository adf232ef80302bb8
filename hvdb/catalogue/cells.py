"""Cells and rows as every format's reader hands them on."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from hvdb.schema.extensions import SUFFIXES, VIDEO

# Text, as in a CSV, and "" for a blank. A typed format's fractions stay floats, as their text could be
# misread, and its lists stay lists.
Item = str | float
Cell = Item | tuple[Item, ...]

EXACT_INTEGERS = 10**15  # longer runs of digits are codes, and a filter's float64 would round them
MEDIA_EXTENSION = rf"\.(?:{'|'.join(sorted(SUFFIXES | VIDEO))})\b"  # a pattern

_GUARDED = re.compile(r"""'([-+=@].*(?<!')|\d[-\d.,:/ ]*)|="([^"]*)\"""", re.DOTALL)


class GridRow(NamedTuple):
    """A row of a grid, such as a CSV or a sheet."""

    line: int
    cells: Sequence[Cell]
    fault: str = ""  # why the cells cannot be trusted


class NamedRow(NamedTuple):
    """A row that names its own columns, as in JSON Lines."""

    line: int
    cells: Mapping[str, Cell]
    fault: str = ""
    fragments: Sequence[Cell] = ()  # what could be made out of a row that has a fault


def column_name(header: str) -> str:
    """The name under which a column is stored."""
    # Qdrant cannot address a key that holds a double quote or a backslash.
    plain = unicodedata.normalize("NFC", header).replace('"', "″").replace("\\", "/")
    return " ".join(plain.split()).lower()


def loose_name(header: str) -> str:
    """A column's name without the case, spaces and underscores in which spellings differ."""
    return re.sub(r"[\s_-]", "", column_name(header))


def as_text(cell: Cell) -> str:
    """The cell as a CSV would hold it."""
    return ", ".join(map(str, cell)) if isinstance(cell, tuple) else str(cell)


def with_plain_spaces(text: str) -> str:
    """The text with ordinary spaces for its no-break ones."""
    return text.replace("\xa0", " ").replace("\u202f", " ")


def unguarded(text: str) -> str:
    """The text without the guard that keeps a spreadsheet from computing it: '-2, '007 or ="007"."""
    match = text.startswith(("'", "=")) and _GUARDED.fullmatch(text)
    return (match[1] or match[2]) if match else text


def unguarded_item(item: Item) -> Item:
    """As `unguarded`, for what may be a number already."""
    return unguarded(item) if isinstance(item, str) else item


def as_cell(value: object) -> Cell:
    """A Python value as a cell. None, NaN and bytes are blank."""
    match value:
        case str():
            return value.strip()
        case None | bytes():
            return ""
        case bool() | np.bool_():
            return "true" if value else "false"
        case float() | np.floating() | Decimal():
            return _from_fraction(float(str(value)))  # by way of text, float32's 0.1 stays 0.1
        case _ if type(value).__name__ in ("NaTType", "NAType"):  # pandas' blanks
            return ""
        case date():
            return value.isoformat()
        case os.PathLike():
            return os.fsdecode(value)
        case set() | frozenset():
            return _from_items(sorted(value, key=str))
        case list() | tuple():
            return _from_items(value)
        case np.ndarray():
            return _from_items(value.flat)
    return str(value)


def _from_fraction(number: float) -> Item:
    if not math.isfinite(number):
        return ""
    return str(int(number)) if number.is_integer() and abs(number) < EXACT_INTEGERS else number


def _from_items(values: Iterable[object]) -> Cell:
    items: list[Item] = []
    for cell in filter(None, map(as_cell, values)):
        items += cell if isinstance(cell, tuple) else [cell]
    return tuple(items) or ""
