"""A sheet's merged cells, in its header and below it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hvdb.catalogue.cells import Cell, GridRow, as_text
from hvdb.catalogue.feeds import xml_parser


class Span(NamedTuple):
    """How far a merged cell reaches."""

    width: int
    last: int  # line


Merged = dict[int, dict[int, Span]]  # by the first line, and the first column's index


def merged_cells(file: Path, title: str) -> Merged:
    """Those of the sheet with this title. A streaming openpyxl does not say."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import range_boundaries

    merged: Merged = defaultdict(dict)

    def note(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            column, first, last_column, last = range_boundaries(attributes["ref"])
            merged[first][column - 1] = Span(last_column - column + 1, last)

    parser = xml_parser()
    parser.StartElementHandler = note
    reader = ExcelReader(file, read_only=True)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        member = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title)
        with archive.open(member) as source:
            parser.ParseFile(source)
    return merged


def filled_down(rows: Iterable[GridRow], merged: Merged) -> Iterator[GridRow]:
    """A merged cell is in each of its rows. It is not in each column, as a heading may span them all."""
    above: dict[int, tuple[int, Cell]] = {}
    for row in rows:
        cells = dict(enumerate(row.cells))
        above = {column: (last, cell) for column, (last, cell) in above.items() if last >= row.line}
        cells |= {column: cell for column, (_, cell) in above.items()}
        spans = merged.get(row.line, {})
        above |= {column: (span.last, cells.get(column, "")) for column, span in spans.items()}
        yield GridRow(row.line, [cells.get(column, "") for column in range(max(cells) + 1)])


def header_rows(rows: Iterable[GridRow], line: int, merged: Merged) -> list[GridRow]:
    """The row on this line, those that a merged cell joins to it, and one of nothing but subheadings."""
    reach = {first: max(span.last for span in spans.values()) for first, spans in merged.items()}
    first = min((each for each in reach if each < line <= reach[each]), default=line)
    rows = (row for row in rows if row.line >= first)
    levels = [next(rows)]
    spans = merged.get(first, {}).items()
    grouped = {column + step for column, span in spans if span.width > 1 for step in range(span.width)}
    for row in rows:
        has_subheadings = row.line == first + 1 and _filled(row) <= grouped and _filled(levels[0]) - grouped
        if row.line > reach.get(first, first) and not has_subheadings:
            break
        levels.append(row)
    return levels


def joined_header(levels: list[GridRow], merged: Merged) -> GridRow:
    """Size over W and H gives Size.W and Size.H. With no subheadings, it gives Size and Size 2."""
    if len(_filled(levels[0])) == len(levels) == 1:  # may be the title of a list
        return levels[0]
    headings: dict[int, list[str]] = defaultdict(list)
    for row in levels:
        for column in _filled(row):
            span = merged.get(row.line, {}).get(column, Span(1, row.line))
            for step in range(span.width):
                is_repeated = step and span.last >= levels[-1].line
                headings[column + step].append(
                    as_text(row.cells[column]) + (f" {step + 1}" if is_repeated else "")
                )
    return GridRow(levels[0].line, [".".join(headings[column]) for column in range(max(headings) + 1)])


def _filled(row: GridRow) -> set[int]:
    return {column for column, cell in enumerate(row.cells) if cell}
