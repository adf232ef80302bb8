"""Gathering a catalogue's rows into products. A shop gives each further photo or variant a row of its own."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from more_itertools import always_iterable

from hvdb.arrays import Array
from hvdb.catalogue.cells import Cell, as_text, loose_name
from hvdb.catalogue.table import Table
from hvdb.ports import Payload
from hvdb.schema.problems import Failure

MAX_LISTED_PROBLEMS = 100_000  # the rest are counted: a million would take 300 MB
_TITLE_COLUMNS = ("title", "name", "productname", "producttitle")
_PART_NUMBER_COLUMNS = ("part", "imageposition", "imagenumber")
_ABOUT_THE_PICTURE = re.compile(r"image|img|photo|picture|^(view|angle|position|alt|caption)\b")
_TELLS_VARIANTS_APART = re.compile(r"\b(size|colou?r|material|pattern|sku|option\d value)$|^variant")
_IDS_OF_GROUPS = ("itemgroupid", "handle", "urlhandle")


class CatalogueRow(NamedTuple):
    """A row of a catalogue."""

    number: int  # its index in the table
    id: str | None
    files: tuple[Cell, ...]  # the filled cells that name them
    columns: Payload | None  # None if the row cannot be used


@dataclass
class ProductRows:
    """The rows that make one asset."""

    id: str | None
    columns: Payload
    row: int  # the index of the first
    files: list[tuple[int, Cell]]  # each cell that names some, with the index of its row
    has_bad_row: bool = False  # which may name further files


class Problems:
    """Adds the problems of a table's rows to a list, up to a limit."""

    def __init__(self, table: Table, failures: list[Failure]) -> None:
        self._table, self._failures = table, failures
        self._count = 0
        self._first_unlisted = 0

    def add(self, row: int, reason: str, file: Cell = "") -> None:
        """Note a problem of the row with this index, which names this file."""
        self._count += 1
        if self._count <= MAX_LISTED_PROBLEMS:
            self._append(row, reason, file)
        elif self._count == MAX_LISTED_PROBLEMS + 1:
            self._first_unlisted = row

    def finish(self) -> None:
        """Say how many were past the limit."""
        if (unlisted := self._count - MAX_LISTED_PROBLEMS) > 0:
            self._append(self._first_unlisted, f"{unlisted:,} more problems from here on are not listed", "")

    def _append(self, row: int, reason: str, file: Cell) -> None:
        self._failures.append(
            Failure(as_text(file) or self._table.name, f"{self._table.place(row)}: {reason}")
        )


class Gatherer:
    """Joins neighbouring rows with one id, and tells them from an id that was given twice by mistake."""

    def __init__(self, table: Table, id_column: str | None, first_rows: Array, problems: Problems) -> None:
        """
        Args:
            table: The catalogue.
            id_column: Its column of ids.
            first_rows: For each row, the first that has its id and names a file.
            problems: Receives the rows that are in no product.
        """
        self._table, self._first_rows, self._problems = table, first_rows, problems
        self._title = table.find(_TITLE_COLUMNS)
        self._part_number = table.find(_PART_NUMBER_COLUMNS)
        self._of_the_product = {
            name
            for name in table.columns
            if not _ABOUT_THE_PICTURE.search(name) and name != self._part_number
        }
        self._of_variants = set(filter(_TELLS_VARIANTS_APART.search, self._of_the_product))
        self._ids_are_of_groups = loose_name(id_column or "") in _IDS_OF_GROUPS

    def products(self, rows: Iterable[CatalogueRow]) -> Iterator[ProductRows]:
        """In order. One that names no file has no columns."""
        for id, neighbours in groupby(rows, attrgetter("id")):
            if id:
                yield from self._product(id, neighbours)
            else:
                yield from self._without_ids(neighbours)

    def _without_ids(self, rows: Iterable[CatalogueRow]) -> Iterator[ProductRows]:
        for row in rows:
            if fault := self._table.faults.get(row.number):
                self._problems.add(row.number, fault)
            elif not row.files:
                yield ProductRows(None, {}, row.number, [])
            elif row.id is None:
                yield ProductRows(None, row.columns or {}, row.number, _files(row))
            else:
                self._problems.add(row.number, "the id is blank", row.files[0])

    def _product(self, id: str, rows: Iterator[CatalogueRow]) -> Iterator[ProductRows]:
        lines, faults = self._table.lines, self._table.faults
        head = next(rows)
        product = ProductRows(id, head.columns or {}, head.number, [])
        variants: list[Payload] = []
        is_reported = False
        for row in chain([head], rows):
            if row.number in faults:
                problem = faults[row.number]
                product.has_bad_row = True
            elif not row.files:  # a variant with no photo of its own
                if row is not head and self._continues(product.columns, row.columns or {}):
                    variants.append(row.columns or {})
                continue
            elif head.number in faults:  # alone, this row's blanks would erase the product's columns
                problem = f"it continues line {lines[head.number]}, which cannot be used"
            elif self._repeats_an_id(row, head, product):
                problem = f"the id {id!r} is already on line {lines[self._first_rows[row.number]]}"
            else:
                if row is not head:
                    self._merge(product, variants, row.columns or {})
                product.files += _files(row)
                continue
            self._problems.add(row.number, problem, row.files[0] if row.files else "")
            is_reported = True
        if product.files:
            self._add_variants(product.columns, variants)
            yield product
        elif not is_reported:
            yield ProductRows(id, {}, head.number, [])

    def _repeats_an_id(self, row: CatalogueRow, head: CatalogueRow, product: ProductRows) -> bool:
        is_further_up = self._first_rows[row.number] < head.number
        return is_further_up or bool(
            product.files and not self._continues(product.columns, row.columns or {})
        )

    def _merge(self, product: ProductRows, variants: list[Payload], columns: Payload) -> None:
        if self._continues(product.columns, columns):
            product.columns |= {name: columns[name] for name in columns if product.columns.get(name) is None}
            variants.append(columns)
        else:  # the row above has no file, and describes something else
            product.columns = columns
            variants.clear()

    def _add_variants(self, columns: Payload, variants: list[Payload]) -> None:
        """Where they differ, a column lists all their values, so that a filter finds any."""
        for name in self._of_the_product.intersection(columns) if variants else ():
            rows = [columns, *variants]
            values = list(dict.fromkeys(chain.from_iterable(always_iterable(row.get(name)) for row in rows)))
            if values != list(always_iterable(columns[name])):
                columns[name] = values if len(values) > 1 else values[0]

    def _continues(self, product: Payload, row: Payload) -> bool:
        is_numbered = self._part_number and isinstance(row.get(self._part_number), int)
        leaves_out_title = self._title and product.get(self._title) and not row.get(self._title)
        if is_numbered or leaves_out_title:  # its variant's size and price may differ
            return True
        filled = (name for name in self._of_the_product if None not in (product.get(name), row.get(name)))
        differing = {name for name in filled if product[name] != row[name]}
        has_same_title = bool(self._title) and self._title not in differing
        is_variant = bool(differing & self._of_variants) and (has_same_title or self._ids_are_of_groups)
        return is_variant or not differing


def _files(row: CatalogueRow) -> list[tuple[int, Cell]]:
    return [(row.number, cell) for cell in row.files]
