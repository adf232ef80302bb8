"""A catalogue: a table whose rows give pictures their ids and columns."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

import numpy as np

from hvdb.arrays import Array
from hvdb.catalogue.cells import Cell, as_text
from hvdb.catalogue.finder import NO_FILE, SEVERAL_FILES, Finder
from hvdb.catalogue.header import WantedColumns
from hvdb.catalogue.ids import Ids
from hvdb.catalogue.kinds import ColumnReader, DateOrder, DecimalMark, Hints, better_readers, type_columns
from hvdb.catalogue.products import CatalogueRow, Gatherer, Problems
from hvdb.catalogue.references import (
    ID_COLUMNS,
    NAME_THE_COLUMN,
    PICTURE_COLUMNS,
    columns_for_files,
    columns_for_vectors,
    named_columns,
)
from hvdb.catalogue.shops import with_whole_rows
from hvdb.catalogue.table import load_table, resolve_path
from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.ports import FieldKind
from hvdb.schema.listing import Listing
from hvdb.schema.payload import OWN
from hvdb.schema.problems import Failure


@dataclass(frozen=True)
class Metadata:
    """A catalogue, and how to read it.

    Attributes:
        file: A CSV, TSV, JSON Lines, Parquet, XLSX or XML file or its URL, or rows in memory as mappings.
            Relative paths start at the file's folder, or for rows in memory at the current one.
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


class Catalogue:
    """A table that has been read and typed, ready to be matched to files or to vectors.

    Attributes:
        name: The file, for messages.
        checksum: Of its cells.
        codes: The columns whose cells are codes, such as SKUs.
        kinds: The kind of each column that has a value. A column of lists has the kind of its items.
        forms: "list" or "single" for each of those columns. The collection must remember these beside
            the kinds, and hand them back as `stored_forms`.
    """

    def __init__(
        self,
        metadata: Metadata,
        stored_kinds: Mapping[str, FieldKind],
        *,
        needs_paths: bool,
        stored_forms: Mapping[str, str] | None = None,
        stored_values: Callable[[str], Iterable[object]] = lambda name: (),
        vector_columns: Collection[str] = (),
    ) -> None:
        """
        Args:
            metadata: The table, and how to read it.
            stored_kinds: The collection's columns. One that is text is read as text.
            needs_paths: Whether the rows are for files, and not for vectors.
            stored_forms: The `forms` of the collection's earlier catalogues.
            stored_values: Gives those of a stored column.
            vector_columns: Those of a Parquet file that hold vectors, and are not read.

        Raises:
            InputError: The table cannot be read, lacks a column that is needed, or has an ambiguous value.
        """
        named = [metadata.id_column, metadata.path_column, *(metadata.path_column or "").split(",")]
        wanted = WantedColumns([*PICTURE_COLUMNS, *ID_COLUMNS], required=list(filter(None, named)))
        table = load_table(metadata.file, wanted, vector_columns)
        self.name, self.checksum = table.name, table.checksum()
        if OWN in table.columns:
            raise InputError(f"hvdb keeps the name {OWN} for itself. Rename that column in {self.name}.")

        lists = None if metadata.list_columns is None else set(named_columns(table, metadata.list_columns))
        id_column = table.require([metadata.id_column]) if metadata.id_column else None
        table = self._table = with_whole_rows(table, id_column, lists) if needs_paths else table
        ways = (metadata.date_order, metadata.decimal_mark)
        hints = self._hints = Hints(stored_kinds, stored_forms or {}, ways, lists, id_column, stored_values)
        self._ids = Ids(table, id_column, hints) if id_column else None
        if needs_paths:
            self._files = columns_for_files(table, metadata.path_column, id_column, stored_kinds)
        else:
            self._files = columns_for_vectors(table, metadata.path_column)

        self._usable = self._usable_rows(needs_paths).tobytes()
        names = [name for name in table.columns if name not in self._files.unstored]
        self._columns = type_columns(table, names, self._usable, hints)
        filled = {name: column for name, column in self._columns.items() if not column.is_blank}
        self.kinds = {name: column.kind for name, column in filled.items()}
        self.forms = {name: "list" if column.is_list else "single" for name, column in filled.items()}
        self.codes = set(filter(hints.holds_codes, filled))

    def read_as_text(self, names: Iterable[str]) -> None:
        """For columns that are text in another table of the same ingest."""
        for name in self.kinds.keys() & names:
            self._columns[name] = ColumnReader("text", is_list=self._columns[name].is_list)
            self.kinds[name] = "text"

    def better_readers(self, stored_kinds: Mapping[str, FieldKind]) -> dict[str, ColumnReader]:
        """Once the rows are stored: how to convert the stored columns that can now have a better kind."""
        # One that these very cells have made text needs no second look.
        names = [name for name in self.kinds if name in self._hints.stored_kinds]
        hints = replace(self._hints, stored_kinds=stored_kinds)
        return better_readers(self._table, names, self._usable, hints)

    def __len__(self) -> int:
        return len(self._table)

    def has_id(self, id: str) -> bool:
        """Whether any row has this id, matched or not. In a row with shifted cells, any cell counts."""
        return self._ids is not None and id in self._ids

    def ids(self) -> Iterator[str]:
        return filter(None, self._each_id())

    def match(
        self,
        paths: Collection[str],
        problems: list[Failure],
        may_match_nothing: Callable[[], bool] = lambda: False,
    ) -> Iterator[Listing]:
        """The assets that the rows make of these files, lazily. One that has no picture has no paths.

        With ids, several assets may share a file. Without, a file is in one at most.

        Args:
            paths: The files that are being ingested.
            problems: Receives the rows, and the references, that cannot be used.
            may_match_nothing: Is asked if no row finds a file.

        Raises:
            InputError: No row matches a file. It is raised before the first listing.
        """
        columns, finder = self._way_to_match(paths, may_match_nothing)
        report = Problems(self._table, problems)
        first_rows = self._first_rows(self._rows_with_files(columns))
        gatherer = Gatherer(self._table, self._hints.id_column, first_rows, report)
        rows_of_files: dict[str, int] = {}
        for product in gatherer.products(self._rows(columns)):
            place = self._table.place(product.row)
            results = [(row, each) for row, cell in product.files for each in finder.find_all(cell)]
            if all(each.fault == NO_FILE for _, each in results):
                yield Listing(product.id, product.columns, (), False, place)
                continue
            found: dict[str, None] = {}
            # An id can find only one of a product's photos.
            is_complete = not product.has_bad_row and (product.id is None or columns == self._files.paths)
            for row, (reference, path, fault) in results:
                if fault:
                    report.add(row, fault, reference)
                    is_complete = False
                elif product.id is None and rows_of_files.setdefault(path, row) != row:
                    line = self._table.lines[rows_of_files[path]]
                    report.add(
                        row,
                        f"this file is already on line {line}, and only rows with ids can share one",
                        reference,
                    )
                else:
                    found[path] = None
            if found:
                yield Listing(product.id, product.columns, tuple(found), is_complete, place)
        report.finish()

    def for_vectors(self, folders: Sequence[str] = ()) -> Iterator[Listing]:
        """One listing for each row, in order and lazily. Its path is resolved, but not looked for.

        Args:
            folders: Where relative paths may start, the likeliest first, with "" for the table's own folder.
                The first rows' files tell.

        Raises:
            InputError: A row is bad, or its id is blank or repeated. It is raised before the first listing.
        """
        faults = self._faults_for_vectors()
        if first := next(faults, None):
            others = sum(1 for _ in faults)
            more = f" (and {others:,} more rows)" if others else ""
            raise InputError(f"{first}{more}. Each vector needs an id of its own; nothing was written.")
        sample = list(map(as_text, islice(self._file_cells(self._files.paths), 20)))
        starts = [each or self._table.folder for each in folders or [""]]
        folder = max(
            starts, key=lambda start: sum(os.path.exists(resolve_path(start, each)) for each in sample)
        )
        for row in self._rows(self._files.paths):
            paths = (resolve_path(folder, as_text(cell)) for cell in row.files)
            yield Listing(row.id, row.columns or {}, tuple(dict.fromkeys(paths)))

    def _faults_for_vectors(self) -> Iterator[str]:
        table = self._table
        first_rows = self._first_rows(np.ones(len(table), bool))
        for row, id in enumerate(self._each_id()):
            if row in table.faults:
                yield f"{table.place(row)}: {table.faults[row]}"
            elif id == "":
                yield f"{table.place(row)}: the id is blank"
            elif first_rows[row] != row:
                yield f"{table.place(row)}: the id {id!r} is already on line {table.lines[first_rows[row]]}"

    def _usable_rows(self, needs_paths: bool) -> Array:
        """Only these have a say in a column's kind: a row of units or totals must not decide it."""
        usable = self._table.sound_rows()
        if self._ids:
            usable &= self._ids.filled
        if not needs_paths:
            return usable
        with_files = self._rows_with_files(list(chain.from_iterable(self._files.attempts)))
        if self._ids:  # a product's row may leave its photos to the others
            with_files |= self._ids.in_runs()
        return usable & with_files

    def _rows_with_files(self, columns: Sequence[str]) -> Array:
        filled = np.zeros(len(self), bool)
        for name in columns:
            filled |= np.fromiter(map(bool, self._table.cells(name)), bool, len(self))
        return filled & self._table.sound_rows()

    def _first_rows(self, counted: Array) -> Array:
        return self._ids.first_rows(counted) if self._ids else np.arange(len(self))

    def _each_id(self) -> Iterable[str | None]:
        return self._ids or repeat(None, len(self))

    def _rows(self, file_columns: Sequence[str]) -> Iterator[CatalogueRow]:
        names = list(self._columns)
        values = [
            chain.from_iterable(map(column.values, self._table.blocks(name, self._usable)))
            for name, column in self._columns.items()
        ]
        typed_rows = zip(*values, strict=True) if values else repeat(())
        files = zip(*map(self._table.cells, file_columns), strict=True) if file_columns else repeat(())
        for number, (id, is_usable, cells) in enumerate(
            zip(self._each_id(), self._usable, files, strict=False)
        ):
            columns = dict(zip(names, next(typed_rows), strict=True)) if is_usable else None
            yield CatalogueRow(number, id, tuple(filter(None, cells)), columns)

    def _file_cells(self, columns: Sequence[str]) -> Iterator[Cell]:
        blocks = chain.from_iterable(self._table.blocks(name, self._usable) for name in columns)
        return filter(None, chain.from_iterable(blocks))

    def _way_to_match(
        self, paths: Collection[str], may_match_nothing: Callable[[], bool]
    ) -> tuple[Sequence[str], Finder]:
        """The first set of columns by which any row finds a file."""
        for columns in self._files.attempts:
            finder = Finder(paths, self._table.folder, self._file_cells(columns))
            if any(found.path for cell in self._file_cells(columns) for found in finder.find_all(cell)):
                return columns, finder
        if not may_match_nothing():
            raise self._nothing_matches(paths)
        return self._files.attempts[-1], Finder(paths, self._table.folder, ())

    def _nothing_matches(self, paths: Collection[str]) -> InputError:
        table = self._table
        cause = f"No row of {self.name} matches an ingested file."
        if not paths:
            return InputError(f"{cause} No pictures were found.")
        if not any(self._usable):
            for row, fault in table.faults.items():
                return InputError(f"{cause} {table.place(row)}: {fault}.")
            return InputError(f"{cause} It has no row that names a file{' and an id' if self._ids else ''}.")
        tried, first_faults = [], []
        for name in chain.from_iterable(self._files.attempts):
            if cell := next(self._file_cells([name]), None):
                first = Finder(paths, table.folder, ()).find_all(cell)[0]
                tried.append(f"{name!r} (such as {first.reference[:200]!r})")
                first_faults.append(first.fault)
        ambiguity = " Several files have that name." if SEVERAL_FILES in first_faults else ""
        return InputError(
            f"{cause} Tried {' and '.join(tried[:10])} as paths, as URLs, and as names with and without an "
            f"extension.{ambiguity} The files have names such as {os.path.basename(min(paths))!r}.",
            NAME_THE_COLUMN,
        )
