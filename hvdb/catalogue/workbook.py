"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hvdb.catalogue.cells import Cell, GridRow, as_cell, as_text, column_name, loose_name
from hvdb.catalogue.header import WantedColumns, find_header
from hvdb.catalogue.merged import filled_down, header_rows, joined_header, merged_cells
from hvdb.catalogue.names import is_named_like_codes, is_named_like_dates
from hvdb.dates import SPREADSHEET_EPOCH, is_serial_day
from hvdb.errors import InputError, first_line

_LEADING_ZEROS = re.compile("00+")  # a number format
_DECIMALS = re.compile(r"[#,]*(0+)\.(0+)")  # another


def read_workbook(file: Path, wanted: WantedColumns, max_bytes: int) -> Iterator[GridRow]:
    """The rows, from the header on, of the first visible sheet that has the wanted columns.

    Raises:
        InputError: The file is not a workbook, or unpacks to more than `max_bytes`.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise InputError(f"{file} unpacks to more than the limit of {max_bytes >> 20} MB.")
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions that it does not know
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
        ):
            yield from _best_sheet(file, workbook.worksheets, wanted)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{file} cannot be read as an Excel workbook: {first_line(error)}") from error


def _best_sheet(file: Path, sheets: list[Any], wanted: WantedColumns) -> Iterator[GridRow]:
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    headers = {sheet: found for sheet in visible if (found := find_header(_rows(sheet), wanted))}
    if not headers:
        return
    best = max(headers, key=lambda sheet: headers[sheet].among_sheets())
    merged = merged_cells(file, best.title)
    levels = header_rows(_rows(best), headers[best].line, merged)
    header = joined_header(levels, merged)
    if headers[best].is_named and levels[0].line < headers[best].line == levels[-1].line:
        # The user knows `sku` by that name, whatever stands above it.
        names = zip_longest(levels[-1].cells, header.cells, fillvalue="")
        header = header._replace(cells=[own or joined for own, joined in names])
    yield header
    columns = [column_name(as_text(cell)) for cell in header.cells]
    codes = {index for index, name in enumerate(columns) if _names_codes(name, wanted)}
    dates = {index for index, name in enumerate(columns) if is_named_like_dates(name)}
    yield from filled_down((row for row in _rows(best, codes, dates) if row.line > levels[-1].line), merged)


def _names_codes(name: str, wanted: WantedColumns) -> bool:
    is_of_ids = loose_name(name) in map(loose_name, wanted.required) and not is_named_like_dates(name)
    return is_of_ids or is_named_like_codes(name)


def _rows(sheet: Any, codes: Collection[int] = (), dates: Collection[int] = ()) -> Iterator[GridRow]:
    """Only codes keep the zeros of a format such as 0.000: as text, a weight of 1.250 would be ambiguous."""

    @cache
    def has_fractions(index: int) -> bool:  # a barcode in Excel's format for numbers, 0.00, is still whole
        values = sheet.iter_rows(min_col=index + 1, max_col=index + 1, values_only=True)
        return any(isinstance(value, float) and not value.is_integer() for (value,) in values)

    days_late = (sheet.parent.epoch - SPREADSHEET_EPOCH).days  # a workbook may count from 1904
    sheet.reset_dimensions()  # some programs state them wrongly
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_as_shown(each) for each in row]
        for index in _with_numbers(row, codes):
            if (zeros := _DECIMALS.fullmatch(row[index].number_format)) and has_fractions(index):
                whole, _, fraction = str(cells[index]).partition(".")
                cells[index] = f"{whole.zfill(len(zeros[1]))}.{fraction.ljust(len(zeros[2]), '0')}"
        for index in _with_numbers(row, dates):
            if is_serial_day(str(cells[index])):
                cells[index] = as_cell(row[index].value + days_late)
        if any(cells):
            yield GridRow(line, cells)


def _with_numbers(row: Any, indexes: Collection[int]) -> list[int]:
    return [index for index in indexes if index < len(row) and type(row[index].value) in (int, float)]


def _as_shown(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # Excel's own precision: its 0.1 + 0.2 is 0.3
    shown = as_cell(value)
    if isinstance(value, int) and _LEADING_ZEROS.fullmatch(cell.number_format):
        return str(shown).zfill(len(cell.number_format))
    return shown
