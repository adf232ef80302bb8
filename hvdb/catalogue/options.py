"""Shops' options and attributes, whose names stand in cells: Option1 Name is Color, and its Value is Red."""

import re
from collections.abc import Callable, Iterator

from hvdb.catalogue.cells import Cell, NamedRow, as_text, column_name, loose_name
from hvdb.catalogue.table import Table
from hvdb.schema.payload import OWN

_OF_NAMES = re.compile(r"((?:option|attribute)\d+)name")
_NO_OPTION = "Default Title"  # Shopify's value for a product without variants


def with_named_options(
    table: Table, product_of: Callable[[NamedRow], object], read: Callable[[Cell], Cell] = lambda cell: cell
) -> Table:
    """The table with a further column for each name.

    Args:
        table: The export.
        product_of: Is equal for the rows of which only one need give the names.
        read: Makes a cell of an option's value.
    """
    pairs = {
        column: values
        for column in table.columns
        if (match := _OF_NAMES.fullmatch(loose_name(column)))
        and (values := table.find([f"{match[1]}value", f"{match[1]}value(s)"]))
    }
    taken = {*map(loose_name, table.columns), loose_name(OWN)}

    def rows() -> Iterator[NamedRow]:
        names = {
            (product_of(row), values): column_name(as_text(row.cells[column]))
            for row in table.rows()
            for column, values in pairs.items()
            if column in row.cells and not row.fault
        }
        for row in table.rows():
            options = {
                f"option {name}" if loose_name(name) in taken else name: read(row.cells[values])
                for values in pairs.values()
                if (name := names.get((product_of(row), values)))
                and row.cells.get(values, _NO_OPTION) != _NO_OPTION
            }
            yield row._replace(cells={**row.cells, **options})

    return table.with_rows(rows()) if pairs else table
