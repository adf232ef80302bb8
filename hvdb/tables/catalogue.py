"""A catalogue: a table whose rows give pictures their ids and columns."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, groupby, repeat
from typing import NamedTuple

from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.ports import FieldKind, Payload
from hvdb.progress import log
from hvdb.schema.payload import OWN
from hvdb.schema.problems import Failure
from hvdb.tables.cells import Cell, as_text
from hvdb.tables.finder import Finder
from hvdb.tables.header import Wanted
from hvdb.tables.ids import Ids
from hvdb.tables.kinds import DateOrder, DecimalMark, Hints, type_columns
from hvdb.tables.references import (
    ID_COLUMNS,
    NAME_THE_COLUMN,
    PICTURE_COLUMNS,
    columns_for_files,
    columns_for_vectors,
    named_columns,
    references,
)
from hvdb.tables.table import load_table, resolve_path

MAX_LISTED_PROBLEMS = 100_000  # the rest are counted: a million would take 300 MB
_PART_NUMBER_COLUMNS = ("part", "imageposition", "imagenumber", "position")


@dataclass(frozen=True)
class Metadata:
    """A catalogue, and how to read it.

    Attributes:
        file: A CSV, TSV, JSON Lines, Parquet or XLSX file, or rows in memory as mappings. Relative paths
            start at the file's folder, or for rows in memory at the current one.
        id_column: The column whose values become the keys.
        path_column: The column that names the files, or several with commas. Found by itself if None.
        date_order: How 03/04/2024 is meant, where the table's other values do not tell.
        decimal_mark: How 1.234 is meant, where the table's other values do not tell.
        list_columns: The columns whose cells are cut into lists, with commas; "" for none. Found by
            themselves if None.
    """

    file: StrPath | Iterable[Mapping[str, object]]
    id_column: str | None = None
    path_column: str | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    list_columns: str | None = None


class Listing(NamedTuple):
    """One asset of a catalogue."""

    id: str | None  # None if the catalogue has no column of ids
    columns: Payload  # None is a blank cell
    paths: tuple[str, ...]  # in order, without repeats


class _Row(NamedTuple):
    number: int  # its index in the table
    id: str | None
    files: tuple[Cell, ...]  # the cells that name them
    columns: Payload | None  # None if the row cannot be used


class Catalogue:
    """A table that has been read and typed, ready to be matched to files or to vectors.

    Attributes:
        name: The file, for messages.
        kinds: The kind of each column that has a value. A column of lists has the kind of its items.
        lists: The columns whose cells are cut into lists, for the collection to remember.
    """

    def __init__(
        self,
        metadata: Metadata,
        stored_kinds: Mapping[str, FieldKind],
        *,
        needs_paths: bool,
        stored_lists: Collection[str] = (),
    ) -> None:
        """
        Args:
            metadata: The table, and how to read it.
            stored_kinds: The collection's columns. One that is text stays text.
            needs_paths: Whether the rows are for files, and not for vectors.
            stored_lists: Those of the collection's columns that hold lists. The others are not cut up.

        Raises:
            InputError: The table cannot be read, lacks a column that is needed, or has an ambiguous value.
        """
        named = [metadata.id_column, metadata.path_column, *(metadata.path_column or "").split(",")]
        wanted = Wanted([*PICTURE_COLUMNS, *ID_COLUMNS], required=list(filter(None, named)))
        table = self._table = load_table(metadata.file, wanted)
        self.name = table.name
        if OWN in table.columns:
            raise InputError(f"hvdb keeps the name {OWN} for itself. Rename that column in {self.name}.")

        id_column = self._id_column = table.require([metadata.id_column]) if metadata.id_column else None
        self._ids = Ids(table, id_column, stored_kinds.get(id_column)) if id_column else None
        if needs_paths:
            self._files = columns_for_files(table, metadata.path_column, id_column, stored_kinds)
        else:
            self._files = columns_for_vectors(table, metadata.path_column)
        self._usable = self._usable_rows(needs_paths)

        finds_lists = metadata.list_columns is None
        lists = set(stored_lists if finds_lists else named_columns(table, metadata.list_columns or ""))
        hints = Hints(stored_kinds, (metadata.date_order, metadata.decimal_mark), lists, finds_lists)
        names = [name for name in table.columns if name not in self._files.unstored]
        self._columns = type_columns(table, names, self._usable, hints)
        self.kinds = {name: column.kind for name, column in self._columns.items() if not column.is_blank}
        self.lists = {name for name in self.kinds if self._columns[name].is_list}
        self._numbers_its_parts = bool(table.find(_PART_NUMBER_COLUMNS))

    def __len__(self) -> int:
        return len(self._table)

    def has_id(self, id: str) -> bool:
        """Whether any row has this id, matched or not."""
        return self._ids is not None and id in self._ids

    def match(self, paths: Collection[str], problems: list[Failure]) -> Iterator[Listing]:
        """The assets that the rows make of these files, lazily.

        With ids, several assets may share a file. Without, a file is in one at most.

        Args:
            paths: The files that are being ingested.
            problems: Receives the rows, and the references, that cannot be used.

        Raises:
            InputError: No row matches a file. It is raised before the first listing.
        """
        columns, finder = self._way_to_match(paths)
        report = _Report(self._table, problems)
        first_lines: dict[str, int] = {}
        for rows in self._products(columns, report):
            found: dict[str, None] = {}
            for row, reference, files in self._candidates(rows, columns, finder):
                line = self._table.lines[row.number]
                if len(files) != 1:
                    reason = "several files have this name" if files else "no such image among the ingested files"
                    report.add(row.number, reason, reference)
                elif row.id is None and first_lines.setdefault(files[0], line) != line:
                    report.add(row.number, f"this file is already on line {first_lines[files[0]]}", reference)
                else:
                    found[files[0]] = None
            if found:
                yield Listing(rows[0].id, rows[0].columns or {}, tuple(found))
        report.finish()

    def for_vectors(self) -> Iterator[Listing]:
        """One listing for each row, in order and lazily. Its path is resolved, but not looked for.

        Raises:
            InputError: A row is bad, or its id is blank or repeated. It is raised before the first listing.
        """
        faults = filter(None, (fault and (number, fault) for number, fault in enumerate(self._row_faults())))
        if first := next(faults, None):
            others = sum(1 for _ in faults)
            more = f" (and {others:,} more rows)" if others else ""
            raise InputError(
                f"{_place(self._table, first[0])}: {first[1]}{more}. "
                "Each vector needs a sound row with an id of its own; nothing was written."
            )
        for row in self._rows(self._files.paths):
            paths = (resolve_path(self._table.folder, as_text(cell)) for cell in row.files if cell)
            yield Listing(row.id, row.columns or {}, tuple(dict.fromkeys(paths)))
