"""Telling a table's header from the titles above it and the data below it.

The sniffers of `csv` and DuckDB go by the shape of the rows, and a title with a comma misleads both. Here
the names of the wanted columns decide.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from statistics import median_high
from typing import NamedTuple

from hvdb.catalogue.cells import MEDIA_EXTENSION, Cell, GridRow, as_text, loose_name

_HEADER_WITHIN_ROWS = 50
_FILE_NAME = re.compile(rf"[\w)]{MEDIA_EXTENSION}", re.IGNORECASE)
_VALUE = re.compile(r"[-+]?\d[-\d.,:/ T]*|\w+://.*")


@dataclass(frozen=True)
class WantedColumns:
    """The columns that a header should name."""

    usual: Sequence[str]
    required: Sequence[str] = ()  # the user named these


class Header(NamedTuple):
    """The row that would be the header, by one separator or in one sheet."""

    line: int
    names_required: bool
    names_usual: bool
    is_wide: bool  # it reaches over more than half of the data's columns, which a title does not
    width: int  # of the data's columns, how many it reaches over

    @property
    def is_named(self) -> bool:
        return self.names_required or self.names_usual

    def among_rows(self) -> tuple[int, ...]:
        """Greater is likelier. Of two rows that name a wanted column the first wins, as data comes later."""
        width = 0 if self.is_named else self.width
        return self.names_required, self.is_wide, self.names_usual, width, -self.line

    def among_separators(self) -> tuple[int, ...]:
        """Greater is likelier."""
        earliness = -self.line if self.is_named else 0
        return self.names_required, self.names_usual, self.width > 1, earliness, self.width, -self.line

    def among_sheets(self) -> tuple[int, ...]:
        """Greater is likelier."""
        return self.names_required, self.names_usual, self.width > 1


def find_header(rows: Iterable[GridRow], wanted: WantedColumns) -> Header | None:
    """The likeliest header among the first rows, or None if there are no rows."""
    sample = list(islice(rows, _HEADER_WITHIN_ROWS))
    if not sample:
        return None
    data_width = median_high(_reach(row.cells) for row in sample[len(sample) // 2 :])
    above_files = takewhile(lambda row: not _names_a_file(row), sample[1:])
    candidates = (_as_header(row, wanted, data_width) for row in (sample[0], *above_files))
    return max(candidates, key=Header.among_rows)


def _as_header(row: GridRow, wanted: WantedColumns, data_width: int) -> Header:
    texts = [as_text(cell) for cell in row.cells]
    names = set(map(loose_name, texts))
    holds_values = any(map(_VALUE.fullmatch, texts))
    reach = _reach(row.cells)
    return Header(
        line=row.line,
        names_required=not names.isdisjoint(map(loose_name, wanted.required)),
        names_usual=not holds_values and not names.isdisjoint(map(loose_name, wanted.usual)),
        is_wide=2 * reach > data_width,
        width=min(reach, max(data_width, 2)),
    )


def _reach(cells: Sequence[Cell]) -> int:
    """The number of cells up to the last that is filled. pandas leaves a header's first cell blank."""
    return max((count for count, cell in enumerate(cells, 1) if cell), default=0)


def _names_a_file(row: GridRow) -> bool:
    return any(_FILE_NAME.search(as_text(cell)) for cell in row.cells)
