"""CSV and TSV, whatever the separator.

Python's `csv` does the parsing, and this module keeps a stray quote from swallowing the rows below it.
Arrow's reader takes no short rows, and cannot say on which line a row starts. DuckDB's joins the rows
between two stray quotes in silence, and refuses a file with mixed line ends.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TextIO

from hvdb.catalogue.cells import GridRow
from hvdb.catalogue.header import WantedColumns, find_header
from hvdb.catalogue.text import BYTE_ORDER_MARK, FENCE

_SEPARATORS = ",;\t|"
_MAX_CELL_LENGTH = 1 << 24
_MAX_LINES_OF_A_ROW = 10_000
# A stray quote has the lines below it read again. Past this many, rows must be short, to keep time linear.
_MAX_LINES_READ_AGAIN, _LINES_OF_A_SHORT_ROW = 200_000, 20
_SAMPLE_LENGTH = 1 << 20
_QUOTED = r'"(?:[^"]++|"")*+"'
_QUOTED_CELL = re.compile(_QUOTED)
_QUOTED_ROW = re.compile(rf"^{_QUOTED}(?=[,;\t]*+\r?$)", re.MULTILINE)


def read_delimited(text: TextIO, wanted: WantedColumns) -> tuple[str, Iterator[GridRow]]:
    """A file's separator, and its rows from the header on. Empty rows are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    sample = text.read(_SAMPLE_LENGTH)
    text.seek(0)
    headers = {
        separator: header
        for separator in _SEPARATORS
        if (header := find_header(_rows(io.StringIO(sample, newline=""), separator), wanted))
    }
    if not headers:
        return ",", iter(())
    separator = max(headers, key=lambda each: headers[each].among_separators())
    header_line = headers[separator].line
    return separator, (row for row in _rows(text, separator) if row.line >= header_line)


def with_cells_on_one_line(text: str) -> str:
    """A file of one column, with spaces for the line breaks in its quoted cells."""
    return _QUOTED_ROW.sub(lambda cell: " ".join(cell[0].split()), text)


def without_quotes(cell: str) -> str:
    """The text of a properly quoted cell. Any other quotes are part of the text."""
    return cell[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(cell) else cell


class _Lines:
    """Feeds the parser, and keeps the lines of the row at hand: a stray quote makes it take too many."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._unread = iter(lines)
        self._given_back: deque[str] = deque()
        self._read_again = 0
        self._max_taken = _MAX_LINES_OF_A_ROW
        self.taken: list[str] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if len(self.taken) > self._max_taken:
            raise StopIteration
        line = self._given_back.popleft() if self._given_back else next(self._unread)
        self.taken.append(line.lstrip(BYTE_ORDER_MARK))  # each of several joined exports has one
        return self.taken[-1]

    def keep_only_first(self) -> None:
        self._given_back.extendleft(reversed(self.taken[1:]))
        self._read_again += len(self.taken) - 1
        if self._read_again > _MAX_LINES_READ_AGAIN:
            self._max_taken = _LINES_OF_A_SHORT_ROW
        del self.taken[1:]


def _rows(text: Iterable[str], separator: str) -> Iterator[GridRow]:
    lines = _Lines(text)
    parser = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cell = rf'(?: *+{_QUOTED} *+| *+(?!")[^{separator}\r\n]*+)'
    well_quoted = re.compile(rf"{cell}(?:[{separator}]{cell})*+[\r\n]*")
    number = 1
    while True:
        lines.taken.clear()
        fault = ""
        try:
            cells = next(parser)
        except StopIteration:
            return
        except csv.Error:
            cells, fault = ["?"], f"a cell is longer than the limit of {_MAX_CELL_LENGTH:,} characters"
            lines.keep_only_first()
        written = "".join(lines.taken)
        if '"' in written and not fault:
            if separator == "\t":
                if not well_quoted.fullmatch(written) or _quotes_span_cells(lines.taken, cells):
                    lines.keep_only_first()
                    cells = [without_quotes(each.strip()) for each in lines.taken[0].split("\t")]
            elif _runs_on(lines.taken, cells) and not well_quoted.fullmatch(written):
                lines.keep_only_first()
                cells, fault = lines.taken[0].split(separator), "a quote is opened and never closed"
        cells = list(map(str.strip, cells))
        if any(cells) and not FENCE.fullmatch(written.strip()):
            yield GridRow(number, cells, fault)
        number += len(lines.taken)


def _runs_on(lines: list[str], cells: list[str]) -> bool:
    """Whether a quote was still open at the end of the row's first line."""
    return len(lines) > 1 or cells[-1].endswith(("\n", "\r"))


def _quotes_span_cells(lines: list[str], cells: list[str]) -> bool:
    """Whether two stray quotes of a TSV look like a pair, as in `"Big mug` and a later `Bag 14"`."""
    tabs = [line.count("\t") for line in lines if line.strip()]
    return len(tabs) > 1 and tabs[0] == tabs[1] and any("\t" in cell for cell in cells)
