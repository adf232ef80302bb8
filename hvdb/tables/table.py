"""A CSV file's header and rows, whatever its separator and whatever stands above the header."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from itertools import islice
from pathlib import Path

from hvdb.errors import InputError, suggest
from hvdb.files import StrPath, absolute
from hvdb.tables.text import read_text

MAX_BYTES = 1 << 30
PATH_COLUMNS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "imagefile", "imagefilename"),
    *("image", "img", "photo", "picture"),
)
_HEADER_WITHIN_ROWS = 50


@dataclass(frozen=True)
class Table:
    file: Path
    separator: str
    columns: list[str]  # in lower case
    lines: list[int]
    rows: list[list[str]]

    def find(self, names: Sequence[str]) -> str | None:
        """The first of the names that is a column, whatever its case, spaces and underscores."""
        by_spelling = {_spelling(column): column for column in self.columns}
        exact = {column: column for column in self.columns}
        found = (exact.get(column_name(name)) or by_spelling.get(_spelling(name)) for name in names)
        return next(filter(None, found), None)

    def values(self, column: str) -> list[str]:
        """The cells, with no-break spaces made plain."""
        return [cell.replace("\xa0", " ").replace("\u202f", " ") for cell in self.verbatim(column)]

    def verbatim(self, column: str) -> list[str]:
        position = self.columns.index(column)
        return [row[position] for row in self.rows]

    def having(self, column: str) -> "Table":
        """Only the rows with a value in the column."""
        kept = [place for place, cell in enumerate(self.values(column)) if cell]
        return replace(
            self, lines=[self.lines[each] for each in kept], rows=[self.rows[each] for each in kept]
        )

    def require(self, names: Sequence[str]) -> str:
        if column := self.find(names):
            return column
        raise InputError(
            f"{self.file} has no column {names[0]!r}.{suggest(names[0], self.columns)} "
            f"Its columns: {', '.join(self.columns[:30])}."
        )

    def paths(self, column: str) -> list[str]:
        """A column of paths, made absolute from the file's folder. A blank cell stays blank."""
        folder = os.path.dirname(absolute(self.file))
        return [cell and resolve_path(folder, cell) for cell in self.verbatim(column)]


def resolve_path(folder: str, cell: str) -> str:
    literal = os.path.normpath(os.path.join(folder, cell))
    if "\\" in cell and not os.path.lexists(literal):
        return os.path.normpath(os.path.join(folder, cell.replace("\\", "/")))
    return literal


def column_name(header: str) -> str:
    # Qdrant cannot address a key that holds a double quote or a backslash.
    plain = unicodedata.normalize("NFC", header).replace('"', "″").replace("\\", "/")
    return " ".join(plain.split()).lower()


def read_table(path: StrPath, expected: Sequence[str]) -> Table:
    """Read a CSV. The header is the widest early row that names one of the `expected` columns."""
    file = Path(path)
    text = read_text(file, MAX_BYTES)
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    separator, header_line = _find_header(text[: 1 << 20], {_spelling(name) for name in expected})
    records = (record for record in _records(text, separator, file) if record[0] >= header_line)
    _, header = next(records, (0, []))
    if not header:
        raise InputError(f"{file} is empty.")
    names = [column_name(cell) for cell in header]
    kept = [position for position, name in enumerate(names) if name]
    columns = [names[position] for position in kept]
    if len(set(columns)) < len(columns):
        repeated = next(name for name in columns if columns.count(name) > 1)
        raise InputError(f"{file}, line {header_line}: two columns are named {repeated!r}. Rename one.")
    lines, rows = [], []
    for line, cells in records:
        if any(cells[len(names) :]):
            raise InputError(
                f"{file}, line {line}: {len(cells)} values for {len(names)} columns. "
                f"Put quotes around values that hold {separator!r}."
            )
        cells += [""] * (len(names) - len(cells))
        row = [cells[position] for position in kept]
        if any(row) and cells != header:  # joined exports repeat their header
            lines.append(line)
            rows.append(row)
    return Table(file, separator, columns, lines, rows)


def _spelling(name: str) -> str:
    return re.sub(r"[\s_-]", "", column_name(name))


def _records(text: str, separator: str, file: Path | None = None) -> Iterator[tuple[int, list[str]]]:
    """Rows that hold something, each with the line it starts on."""
    reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        # An unclosed quote swallows the rest of the file, up to its last line end.
        if file and reader.line_num > line and row[-1].endswith(("\n", "\r")) and text.count('"') % 2:
            raise InputError(f"{file}, line {line}: a quote is opened and never closed.")
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield line, cells
        line = reader.line_num + 1


def _find_header(text: str, expected: set[str]) -> tuple[str, int]:
    candidates = [
        (not expected.isdisjoint(map(_spelling, cells)), sum(map(bool, cells)), -line, -rank, separator)
        for rank, separator in enumerate(",;\t|")
        for line, cells in islice(_records(text, separator), _HEADER_WITHIN_ROWS)
    ]
    *_, negative_line, _, separator = max(candidates, default=(False, 0, -1, 0, ","))
    return separator, -negative_line
