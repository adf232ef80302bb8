"""A table of any format, read into named columns of cells."""

import marshal
import os
import posixpath
import sys
import zlib
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress
from operator import itemgetter
from pathlib import Path

import numpy as np
import xxhash
from more_itertools import chunked, constrained_batches, map_reduce

from hvdb.arrays import Array
from hvdb.catalogue.cells import (
    Cell,
    GridRow,
    NamedRow,
    as_cell,
    as_text,
    column_name,
    loose_name,
    unguarded,
    with_plain_spaces,
)
from hvdb.catalogue.delimited import read_delimited
from hvdb.catalogue.feeds import is_feed, read_feed
from hvdb.catalogue.header import WantedColumns
from hvdb.catalogue.mappings import read_json_lines, read_mappings, read_parquet
from hvdb.catalogue.text import open_text, require_file_within
from hvdb.catalogue.workbook import read_workbook
from hvdb.errors import InputError, suggest
from hvdb.files import StrPath, absolute, is_url
from hvdb.progress import log
from hvdb.sources.remote.reading import local_copy
from hvdb.sources.remote.urls import origin_of, without_secrets

MAX_BYTES = 1 << 30
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
PATH_COLUMNS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "imagefile", "imagefilename"),
    *("image", "img", "photo", "picture"),
)
WORKBOOKS = (".xlsx", ".xlsm")
JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
_CELLS_IN_A_BLOCK = 100_000

TableSource = StrPath | Iterable[Mapping[str, object]]


class Table:
    """Rows in blocks, with each column packed: as Python strings they take over ten times the room.

    Attributes:
        name: The file, for messages.
        folder: Where relative paths start.
        columns: The names, in lower case.
        lines: The line on which each row starts.
        faults: Why a row's cells cannot be trusted, by the row's index.
        fragments: The hashes of those rows' cells, any of which may be the row's id.
        has_decimal_points: Whether the format itself suggests that 1.234 is a fraction.
    """

    def __init__(self, file: StrPath | None) -> None:
        self.name = str(file) if file else "the rows given"
        self.folder = os.path.dirname(absolute(file)) if file else os.getcwd()
        self.lines = array("L")
        self.faults: dict[int, str] = {}
        self.fragments = array("q")
        self.has_decimal_points = True
        self._loose_names: dict[str, str] = {}  # of each column
        self._blocks: list[tuple[int, dict[str, bytes]]] = []

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        return list(self._loose_names)

    def checksum(self) -> str:
        """Of the cells, so it stays the same when a program writes the same table again."""
        digest = xxhash.xxh3_128()
        for _, packed in self._blocks:
            digest.update(marshal.dumps(packed, 2))
        return digest.hexdigest()

    def place(self, row: int) -> str:
        """Where the row with this index stands, for messages."""
        return f"{os.path.basename(self.name)}, line {self.lines[row]}"

    def sound_rows(self) -> Array:
        """For each row, whether it has no fault."""
        sound = np.ones(len(self), bool)
        sound[list(self.faults)] = False
        return sound

    def find(self, names: Sequence[str]) -> str | None:
        """The first of the names that is a column, whatever its case, spaces and underscores."""
        by_loose_name = {loose: column for column, loose in self._loose_names.items()}
        for name in names:
            if column_name(name) in self._loose_names:
                return column_name(name)
            if loose_name(name) in by_loose_name:
                return by_loose_name[loose_name(name)]
        return None

    def require(self, names: Sequence[str]) -> str:
        """As `find`, but raises InputError if none of the names is a column."""
        if column := self.find(names):
            return column
        raise InputError(
            f"There is no column {names[0]!r} in {self.name}.{suggest(names[0], self.columns)} "
            f"The columns: {', '.join(self.columns[:30])}."
        )

    def blocks(self, column: str, chosen: bytes | None = None) -> Iterator[Sequence[Cell]]:
        """A column's cells, a block at a time. `chosen` has a byte for each row, and 0 leaves it out."""
        start = 0
        for count, packed in self._blocks:
            cells = _unpack(packed[column]) if column in packed else [""] * count
            yield cells if chosen is None else list(compress(cells, chosen[start : start + count]))
            start += count

    def cells(self, column: str) -> Iterator[Cell]:
        """A column's cells, one for each row."""
        return chain.from_iterable(self.blocks(column))

    def values(self, column: str) -> list[str]:
        """A column as text, without spreadsheets' guards and no-break spaces."""
        return [with_plain_spaces(unguarded(as_text(cell))) for cell in self.cells(column)]

    def paths(self, column: str) -> list[str]:
        """A column of paths, made absolute from the file's folder. A blank cell stays blank."""
        return [resolve_path(self.folder, as_text(cell)) if cell else "" for cell in self.cells(column)]

    def rows(self) -> Iterator[NamedRow]:
        """Each with its filled cells."""
        columns = zip(*map(self.cells, self.columns), strict=True)
        for index, cells in enumerate(columns):
            filled = dict(compress(zip(self._loose_names, cells, strict=True), cells))
            yield NamedRow(self.lines[index], filled, self.faults.get(index, ""))

    def with_rows(self, rows: Iterable[NamedRow]) -> "Table":
        """A table from the same file, with these rows in place of its own."""
        table = Table(None)
        table.name, table.folder, table.fragments = self.name, self.folder, self.fragments
        table.has_decimal_points = self.has_decimal_points
        table._add_columns(self.columns)
        table.add_named(rows)
        return table

    def add_grid(self, rows: Iterator[GridRow], separator: str | None = None) -> None:
        """Take in rows of which the first is the header. A column without a name is left out."""
        header = next(rows, None)
        if not header:
            return
        names = [column_name(as_text(cell)) for cell in header.cells]
        repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
        is_merchant_feed = "imagelink" in map(loose_name, names)  # which repeats a column for a list
        if repeated and not is_merchant_feed:
            raise InputError(
                f"{self.name}, line {header.line}: two columns are named {repeated[0]!r}. Rename one."
            )
        self._add_columns(filter(None, names))
        fitted = (self._fitted(row, len(names), separator) for row in rows)
        kept = (
            row
            for row in fitted
            # Joined exports repeat their header.
            if row.fault or (any(compress(row.cells, names)) and row.cells != header.cells)
        )
        nameless = {index for index, name in enumerate(names) if index and not name}  # 0 is pandas' index
        for block in chunked(kept, max(16, _CELLS_IN_A_BLOCK // len(names))):
            if lost := {index for index in nameless if any(row.cells[index] for row in block)}:
                log.warning(
                    "%s: column %d has values but no name, and is left out.", self.name, min(lost) + 1
                )
                nameless.clear()
            columns = zip(names, zip(*(row.cells for row in block), strict=True), strict=True)
            by_name = map_reduce(columns, itemgetter(0), itemgetter(1), _side_by_side)
            self._add_block(block, {name: cells for name, cells in by_name.items() if name})

    def add_named(self, rows: Iterable[NamedRow]) -> None:
        """Take in rows that name their own columns. A column that a row lacks is blank there."""
        kept = (row for row in rows if row.fault or any(row.cells.values()))
        for block in constrained_batches(
            kept, _CELLS_IN_A_BLOCK, 4096, get_len=lambda row: len(row.cells), strict=False
        ):
            names = dict.fromkeys(chain.from_iterable(row.cells for row in block))
            self._add_columns(names)
            self._add_fragments(chain.from_iterable(row.fragments for row in block))
            self._add_block(block, {name: [row.cells.get(name, "") for row in block] for name in names})

    def _fitted(self, row: GridRow, width: int, separator: str | None) -> GridRow:
        """The row with as many cells as the header. In a sheet, a note beside the table shifts no cell."""
        line, cells, fault = row
        if len(cells) == width and not fault:
            return row
        if separator and not fault and any(cells[width:]):
            excess = "a cell too many" if len(cells) == width + 1 else "too many cells"
            fault = (
                f"{len(cells)} values for {width} columns, which is {excess}; "
                f"put quotes around values that hold {separator!r}"
            )
        if fault:
            self._add_fragments(cells)
        return GridRow(line, [*cells[:width], *[""] * (width - len(cells))], sys.intern(fault))

    def _add_fragments(self, cells: Iterable[Cell]) -> None:
        self.fragments.extend(hash(as_text(cell).strip('" \r\n')) for cell in cells)

    def _add_columns(self, names: Iterable[str]) -> None:
        self._loose_names |= {name: loose_name(name) for name in names if name not in self._loose_names}
        if len(self._loose_names) > MAX_COLUMNS:
            raise InputError(f"There are more than the limit of {MAX_COLUMNS:,} columns in {self.name}.")

    def _add_block(self, rows: Sequence[GridRow | NamedRow], columns: Mapping[str, Sequence[Cell]]) -> None:
        self.faults |= {index: row.fault for index, row in enumerate(rows, len(self)) if row.fault}
        self.lines.extend(row.line for row in rows)
        if len(self) * len(self._loose_names) > MAX_CELLS:
            raise InputError(f"There are more than the limit of {MAX_CELLS:,} cells in {self.name}.")
        self._blocks.append((len(rows), {name: _pack(cells) for name, cells in columns.items()}))


def load_table(source: TableSource, wanted: WantedColumns, vector_columns: Collection[str] = ()) -> Table:
    """Read a table, and note its bad rows in `faults`.

    Args:
        source: Rows in memory, a file or its URL. The extension tells the format; an unknown one means CSV.
        wanted: The columns by which the header is known.
        vector_columns: Those of a local Parquet file that are not read, and may make it of any size.

    Raises:
        InputError: The table is missing, empty, damaged or too large.
    """
    if not isinstance(source, str | os.PathLike):
        table = Table(None)
        table.add_named(read_mappings(source))
    elif vector_columns:
        table = Table(source)
        table.add_named(read_parquet(Path(absolute(source)), MAX_CELLS, vector_columns))
    elif is_url(place := absolute(source)):
        table = Table(without_secrets(place))
        with local_copy(place, MAX_BYTES) as copy:
            _fill(table, copy, wanted)
    else:
        file = require_file_within(place if is_url(source) else source, MAX_BYTES)
        table = Table(file)
        _fill(table, file, wanted)
    if not table.columns:
        _require_sound_rows(table)
        raise InputError(f"The table is empty: {table.name}.")
    return table


def _fill(table: Table, file: Path, wanted: WantedColumns) -> None:
    extension = file.suffix.lower()
    if extension in PARQUET:
        table.add_named(read_parquet(file, MAX_CELLS))
    elif extension in JSON_LINES:
        table.add_named(read_json_lines(open_text(file, MAX_BYTES), table.name))
    elif extension in WORKBOOKS:
        table.add_grid(read_workbook(file, wanted, MAX_BYTES))
        table.has_decimal_points = False
    elif is_feed(file):
        table.add_named(read_feed(file, table.name))
    else:
        separator, rows = read_delimited(open_text(file, MAX_BYTES), wanted)
        table.add_grid(rows, separator)
        table.has_decimal_points = separator == ","


def read_table(path: StrPath, expected: Sequence[str]) -> Table:
    """Read a table file of which every row is needed.

    Args:
        path: The file.
        expected: Names of columns, by any of which the header is known.

    Raises:
        InputError: The file is missing, empty, damaged or too large, or has a bad row.
    """
    table = load_table(path, WantedColumns(expected))
    _require_sound_rows(table)
    return table


def resolve_path(folder: str, cell: str) -> str:
    """The absolute path that a cell means, also if it was written on Windows."""
    if is_url(cell):
        return absolute(without_secrets(cell).removesuffix("?…"))
    if is_url(folder):
        origin = origin_of(folder)
        inside = posixpath.join(folder.removeprefix(origin) or "/", cell.replace("\\", "/"))
        return origin + posixpath.normpath(inside)
    literal = os.path.normpath(os.path.join(folder, cell))
    if "\\" in cell and not os.path.lexists(literal):
        return os.path.normpath(os.path.join(folder, cell.replace("\\", "/")))
    return literal


def _side_by_side(columns: list[Sequence[Cell]]) -> Sequence[Cell]:
    return columns[0] if len(columns) == 1 else list(map(as_cell, zip(*columns, strict=True)))


def _pack(cells: Sequence[Cell]) -> bytes:
    return zlib.compress(marshal.dumps(list(cells), 2), 1)  # version 2 does not look for repeated objects


def _unpack(packed: bytes) -> Sequence[Cell]:
    cells: Sequence[Cell] = marshal.loads(zlib.decompress(packed))
    return cells


def _require_sound_rows(table: Table) -> None:
    for index, fault in table.faults.items():
        raise InputError(f"{table.name}, line {table.lines[index]}: {fault}.")
