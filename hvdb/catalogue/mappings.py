"""Formats whose rows name their own columns: JSON Lines, Parquet, and mappings in memory."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from hvdb.catalogue.cells import Cell, NamedRow, as_cell, column_name
from hvdb.catalogue.text import BYTE_ORDER_MARK
from hvdb.errors import InputError, first_line

_JSON_VALUE = re.compile(r'"([^"]*)"|(\d+)')
_column_name = lru_cache(maxsize=4096)(column_name)  # every row repeats the names


def read_mappings(rows: Iterable[object]) -> Iterator[NamedRow]:
    """Rows in memory, numbered from 1."""
    for number, row in enumerate(rows, 1):
        yield named_row(number, row)


def read_json_lines(lines: Iterable[str], name: str) -> Iterator[NamedRow]:
    """One row for each line that is no blank or comment. Raises InputError if they are one JSON document."""
    for number, line in enumerate(lines, 1):
        text = line.lstrip(BYTE_ORDER_MARK).strip().removesuffix(",")
        if text and not text.startswith(("#", "//", "```")):
            if number == 1 and (text.startswith("[") or text == "{"):
                raise InputError(
                    f"{name} is one JSON document. Save it as JSON Lines, an object on each line."
                )
            try:
                yield named_row(number, json.loads(text, strict=False))
            except (ValueError, RecursionError):
                fragments = [quoted or bare for quoted, bare in _JSON_VALUE.findall(text)]
                yield NamedRow(number, {}, "this is not one whole JSON object", fragments)


def read_parquet(file: Path, max_cells: int, left_out: Collection[str] = ()) -> Iterator[NamedRow]:
    """A Parquet file's rows, numbered from 1, without the columns `left_out`.

    Raises:
        InputError: The file is damaged, or has more than `max_cells` cells.
    """
    import pyarrow
    import pyarrow.parquet

    try:
        # Reading ahead uses Arrow's threads. One that lets go of a Python file at exit aborts the process.
        with (
            file.open("rb") as stream,
            pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as parquet,
        ):
            if parquet.metadata.num_rows * parquet.metadata.num_columns > max_cells:
                raise InputError(f"{file} has more than the limit of {max_cells:,} cells.")
            # pandas stores an index that has no name as a column.
            names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
            names = [name for name in names if name not in left_out]
            batches = parquet.iter_batches(1024, columns=names, use_threads=False)
            yield from read_mappings(row for batch in batches for row in _python_rows(batch))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {first_line(error)}") from error


def _python_rows(batch: Any) -> Any:
    import pyarrow

    columns = []
    for column in batch.columns:
        if pyarrow.types.is_float32(column.type):  # by way of text, its 0.1 stays 0.1
            column = column.cast("string").cast("float64")
        elif pyarrow.types.is_timestamp(column.type):  # Python has no nanoseconds
            column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
        columns.append(column)
    return pyarrow.record_batch(columns, names=batch.schema.names).to_pylist()


def named_row(number: int, row: object) -> NamedRow:
    """A mapping as a row, with dots in the names of nested fields."""
    if not isinstance(row, Mapping):
        return NamedRow(number, {}, "a row must map names to values")
    cells: dict[str, Cell] = {}
    for key, value in _flattened(row):
        name = _column_name(key)
        if name in cells:
            return NamedRow(number, cells, f"two columns are named {name!r}")
        if name:
            cells[name] = as_cell(value)
    return NamedRow(number, cells)


def _flattened(row: Mapping[object, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """{"size": {"cm": 3}} is the column size.cm, and {"images": [{"src": …}, …]} a list in images.src."""
    for key, value in row.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.")
        elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            lists = defaultdict(list)
            for item in value:
                for inner_name, inner_value in _flattened(item, f"{name}."):
                    lists[inner_name].append(inner_value)
            yield from lists.items()
        else:
            yield name, value
