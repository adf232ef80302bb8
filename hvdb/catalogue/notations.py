"""The shops' own ways to write several values in one cell."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial

from hvdb.catalogue.cells import Cell, as_cell, loose_name
from hvdb.catalogue.lists import items_of, split_list
from hvdb.catalogue.table import Table
from hvdb.catalogue.values import MISSING

Notations = Mapping[str, Callable[[Cell], Cell]]  # by a pattern for the columns' loose names

_HANDLES = re.compile(r"[^\s;]+(;\s*[^\s;]+)+")  # a metafield may also hold prose


def with_values_apart(table: Table, notations: Notations, lists: Collection[str] | None) -> Table:
    """If the user has named the columns of `lists`, no other is cut."""
    cutters = {
        name: cut
        for name in table.columns
        for pattern, cut in notations.items()
        if re.fullmatch(pattern, loose_name(name)) and (lists is None or name in lists)
    }
    if not cutters:
        return table
    return table.with_rows(
        row._replace(
            cells={
                **row.cells,
                **{name: cut(row.cells[name]) for name, cut in cutters.items() if name in row.cells},
            }
        )
        for row in table.rows()
    )


def _at_slashes(cell: Cell) -> Cell:
    is_several = isinstance(cell, str) and "/" in cell and not MISSING.fullmatch(cell)
    return as_cell(str(cell).split("/")) if is_several else cell


def _at_semicolons(cell: Cell) -> Cell:
    return split_list(cell) if isinstance(cell, str) and _HANDLES.fullmatch(cell) else cell


def _categories(cell: Cell, mark: str = " > ") -> Cell:
    """Each category, and those above it. All are whole paths, so that `--values-from` finds their tree."""
    paths = [str(path).split(mark) for path in items_of(split_list(cell))]
    above = [levels[:depth] for levels in paths for depth in range(1, len(levels))]
    return as_cell(list(dict.fromkeys(map(mark.join, paths + above)))) if above else cell


SHOPIFY: Notations = {r".*metafields\..*": _at_semicolons}
WOOCOMMERCE: Notations = {"categories": _categories}
MAGENTO: Notations = {
    "categories": partial(_categories, mark="/"),
    "configurablevariations": lambda cell: as_cell(cell.split("|")) if isinstance(cell, str) else cell,
}
MERCHANT: Notations = {"colou?r|material": _at_slashes}
