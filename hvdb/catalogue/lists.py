"""Cells that hold a list, and telling them from prose with commas."""

import json
import re
from collections.abc import Iterable

from hvdb.catalogue.cells import Cell, Item

_LIST_WORDS = "tags?|keywords?|labels|categories|collections|colou?rs|sizes|materials|genres|styles|topics"
_LIST_NAME = re.compile(rf"(.*[ _.-])?({_LIST_WORDS}|value\(s\))")
_QUOTED_ITEM = r"""(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|(-?\d[\d.]*+))"""
_BRACKETED = re.compile(rf"\[\s*+(?:{_QUOTED_ITEM},?\s*+)*+\]")  # as JSON, Python and numpy print lists
_ITEM_IN_BRACKETS = re.compile(_QUOTED_ITEM)
_BAR_BETWEEN_WORDS = re.compile(r"\w\|\w")  # a title would have spaces around it
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")  # WooCommerce writes an item's own comma as \,
_MAX_WORDS_OF_AN_ITEM = 4


def bracketed_items(text: str) -> list[str] | None:
    """The items of a list that is written as ["a", "b"] or ['a', 'b']; None for any other text."""
    if not _BRACKETED.fullmatch(text):
        return None
    return [_unescaped("".join(match)) for match in _ITEM_IN_BRACKETS.findall(text)]


def split_list(cell: Cell) -> Cell:
    """The cell's items, if it has several or is written in brackets; otherwise the cell."""
    if not isinstance(cell, str):
        return cell
    items = bracketed_items(cell)
    if items is None:
        # In "a, b|c" the rarer mark is the one that was chosen to part the items.
        separator = next((mark for mark in "|;\n," if mark in cell), None)
        if not separator:
            return cell
        parts = _UNESCAPED_COMMA.split(cell) if separator == "," else cell.split(separator)
        items = [part.replace("\\,", ",") for part in parts]
    return tuple(dict.fromkeys(filter(None, map(str.strip, items)))) or ""


def is_named_like_lists(name: str) -> bool:
    """True of a column such as `tags` or `available sizes`."""
    return bool(_LIST_NAME.fullmatch(name))


def holds_lists(name: str, sample: Iterable[Cell]) -> bool:
    """Whether a column of text is one of lists, by its name or by some of its filled cells."""
    if is_named_like_lists(name):
        return True
    texts = [cell for cell in sample if isinstance(cell, str)]
    are_more_than_footnotes = re.search("[',\"]", "".join(texts))  # which are written [1]
    if are_more_than_footnotes and all(map(_BRACKETED.fullmatch, texts)):
        return True
    cells = [items_of(split_list(text)) for text in texts]
    listed = {item for items in cells if len(items) > 1 for item in items}
    if any(len(str(item).split()) > _MAX_WORDS_OF_AN_ITEM for item in listed):  # prose
        return False
    return any(map(_BAR_BETWEEN_WORDS.search, texts)) or _items_change_places(cells, listed)


def items_of(cell: Cell) -> tuple[Item, ...]:
    """A list's items, or the one item that the cell is."""
    return cell if isinstance(cell, tuple) else (cell,)


def _items_change_places(cells: list[tuple[Item, ...]], listed: set[Item]) -> bool:
    """Most of a list's items also come first somewhere. In "Paris, France" each has its place."""
    leading = {items[0] for items in cells}
    following = {item for items in cells for item in items[1:]}
    return 2 * len(leading & following) > len(listed)


def _unescaped(item: str) -> str:
    if "\\" not in item:
        return item
    try:
        return str(json.loads(f'"{item}"'))
    except ValueError:  # Python's own escapes
        return re.sub(r"""\\(['"\\])""", r"\1", item)
