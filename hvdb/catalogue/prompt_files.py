"""Files of prompts: typed by hand, pasted from a chat, or saved from a spreadsheet."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from hvdb.catalogue.cells import as_text
from hvdb.catalogue.delimited import with_cells_on_one_line, without_quotes
from hvdb.catalogue.header import WantedColumns
from hvdb.catalogue.table import JSON_LINES, MAX_BYTES, PARQUET, WORKBOOKS, load_table, read_table
from hvdb.catalogue.text import BYTE_ORDER_MARK, FENCE, read_text, require_file_within
from hvdb.catalogue.workbook import read_workbook
from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.progress import log

MAX_FILE_BYTES = 8 << 20
_HEADERS = ("prompt", "prompts")
_ALL_HEADERS = (*_HEADERS, "text")  # which is also a kind of picture, so it needs more evidence
_HEADER_WITHIN_LINES = 10
_SPREADSHEETS = (".csv", ".tsv", *WORKBOOKS)
_SEPARATOR = re.compile(r"[,;\t|]")
_BETWEEN_CELLS = re.compile(r'(?:"[^"]*"|[^",;\t]*)[,;\t]\S')  # prose has a space after its comma
_NO_PROMPT = re.compile(rf"#.*|sep=.?|{FENCE.pattern}|[-=_*:|\[\] ]*", re.DOTALL)  # comments, rules, blanks
_LIST_MARK = re.compile(r"([-*+•–]|\d+[.)])\s+")


def read_prompts(path: StrPath, other_table: Callable[[Path], list[str]] | None = None) -> list[str]:
    """The prompts of a file: one on each line, or a table's column of them.

    Args:
        path: The file.
        other_table: Reads a table that has no such column.

    Raises:
        InputError: The file is missing, too large or damaged, or is a table with no column of prompts.
    """
    file = require_file_within(path, MAX_FILE_BYTES)
    extension = file.suffix.lower()
    if extension in (*JSON_LINES, *PARQUET) and extension != ".json":  # which is rather a list of strings
        return _column_of_prompts(file, other_table)
    if extension in WORKBOOKS:
        rows = read_workbook(file, WantedColumns(_HEADERS), MAX_BYTES)
        filled = [[as_text(cell) for cell in row.cells if cell] for row in rows]
        if any(len(cells) > 1 for cells in filled):
            return _column_of_prompts(file, other_table)
        lines = [cells[0] for cells in filled]
    else:
        text = read_text(file, MAX_FILE_BYTES).replace(BYTE_ORDER_MARK, "")
        lines = (with_cells_on_one_line(text) if extension in _SPREADSHEETS else text).splitlines()
        if _is_table(lines, extension):
            return _column_of_prompts(file, other_table)
        lines = _inside_fences([_unquoted(line) for line in lines], file)
    return _without_list_marks(_prompts_among(_below_header(lines, file)))


def _column_of_prompts(file: Path, other_table: Callable[[Path], list[str]] | None) -> list[str]:
    if other_table and not _names_prompts(file):
        return other_table(file)
    table = read_table(file, _ALL_HEADERS)
    return _prompts_among(table.values(table.require(_ALL_HEADERS)))


def _names_prompts(file: Path) -> bool:
    try:
        return bool(load_table(file, WantedColumns(_ALL_HEADERS)).find(_ALL_HEADERS))
    except InputError:  # with no header, the first row may repeat a name
        if file.suffix.lower() not in _SPREADSHEETS:
            raise
        return False


def _prompts_among(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if not _NO_PROMPT.fullmatch(line)]


def _is_table(lines: Sequence[str], extension: str) -> bool:
    """Whether an early line is a header with several cells, and those below it have several too."""
    headers = _ALL_HEADERS if extension in _SPREADSHEETS else _HEADERS
    filled = [line for line in lines if _prompts_among([_unquoted(line)])]
    for number, line in enumerate(filled[:_HEADER_WITHIN_LINES]):
        cells = [cell.strip('" ').lower() for cell in _SEPARATOR.split(line)]
        has_other_columns = any(cells[1:])  # a spreadsheet's empty ones to the right do not count
        if has_other_columns and not set(cells).isdisjoint(headers):
            return number == 0 or _most(filled[number + 1 :], _SEPARATOR.search)
    # Its header names no prompts, which is better said than to take whole rows for them.
    has_columns = (_BETWEEN_CELLS.match(line.rstrip(",;\t ")) for line in filled)
    return extension in _SPREADSHEETS and bool(filled) and all(has_columns)


def _inside_fences(lines: list[str], file: Path) -> list[str]:
    """Markdown's code blocks, if there are any, without the prose around them."""
    inside: list[str] = []
    outside: list[str] = []
    is_inside = False
    for line in lines:
        if FENCE.fullmatch(line):
            is_inside = not is_inside
        else:
            (inside if is_inside else outside).append(line)
    if is_inside or not any(inside):  # only one end of the block was copied
        return lines
    _warn_of_lines_left_out(outside, file, "outside the code block")
    return inside


def _below_header(lines: list[str], file: Path) -> list[str]:
    filled = [number for number, line in enumerate(lines) if _prompts_among([line])]
    for place, number in enumerate(filled[:_HEADER_WITHIN_LINES]):
        word = lines[number].lower().removesuffix(":")
        if word not in _ALL_HEADERS:
            continue
        above, below = [lines[each] for each in filled[:place]], lines[number + 1 :]
        stands_apart = not above or filled[place - 1] < number - 1
        heads_sentences = _most(_prompts_among(below), lambda line: len(line.split()) > 2)
        if word in _HEADERS:
            is_header = stands_apart or heads_sentences or any(" " in line for line in above)
        else:
            is_header = stands_apart and (
                heads_sentences or (not above and file.suffix.lower() in _SPREADSHEETS)
            )
        if is_header:
            left_out = above if word in _HEADERS else [*above, lines[number]]
            _warn_of_lines_left_out(left_out, file, "as a title or a header")
            return below
    return lines


def _without_list_marks(lines: list[str]) -> list[str]:
    """A list's bullets or numbers go, and so does a line that introduces it."""
    items = [line for line in lines if not line.endswith(":")]
    if not _most(items, _LIST_MARK.match):
        return lines
    return [_unquoted(line[mark.end() :]) if (mark := _LIST_MARK.match(line)) else line for line in items]


def _unquoted(line: str) -> str:
    """A spreadsheet adds separators for its empty columns, and quotes around a cell with a comma."""
    text = without_quotes(line.strip().strip(",;\t "))
    return text[1:-1] if re.fullmatch("“[^“”]*”", text) else text.strip()


def _most(lines: Sequence[str], fits: Callable[[str], object]) -> bool:
    return 2 * sum(bool(fits(line)) for line in lines) > len(lines)


def _warn_of_lines_left_out(lines: Sequence[str], file: Path, why: str) -> None:
    if left_out := _prompts_among(lines):
        more = f" and {len(left_out) - 1} more lines" if len(left_out) > 1 else ""
        log.warning("%s: left out %r%s, %s.", file, left_out[0][:80], more, why)
