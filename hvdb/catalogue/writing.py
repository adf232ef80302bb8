"""Writing a table as CSV, JSON Lines or Parquet, row by row. The file appears whole or not at all."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from more_itertools import chunked

from hvdb.catalogue.table import JSON_LINES, PARQUET
from hvdb.errors import InputError, first_line
from hvdb.files import StrPath, output_path
from hvdb.ports import FieldKind

Row = Sequence[Any]

_ROWS_AT_ONCE = 16_384
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LOOKS_GUARDED = re.compile(r"""'+[-+=@\t\r\d]|="[^"]*"\Z""")


class Heading(NamedTuple):
    name: str
    kind: FieldKind = "text"
    is_list: bool = False  # a cell may also hold one item alone


def guarded(text: str, *, in_csv: bool = True) -> str:
    """With an apostrophe before what a spreadsheet would compute, and before what reads as such a guard."""
    if (in_csv and text.startswith(_FORMULA_STARTS)) or (text[:1] in "'=" and _LOOKS_GUARDED.match(text)):
        return f"'{text}"
    return text


def without_guard(text: str) -> str:
    """The exact inverse of `guarded`."""
    return text[1:] if text.startswith("'") and _LOOKS_GUARDED.match(text) else text


def check_table_path(path: StrPath, headings: Sequence[Heading], omitted: Sequence[str] = ()) -> Path:
    """Refuse a file that cannot be written, or whose replacement would lose a column.

    `omitted` names the columns that a table of this kind may have, and this one leaves out.
    """
    file = output_path(path)
    if file.suffix.lower() not in (".csv", *JSON_LINES, *PARQUET):
        raise InputError(f"{file.name} should end in .csv, .jsonl or .parquet.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist.")
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return file
    names = [heading.name for heading in headings]
    present = list(map(without_guard, column_names(file, of_every_row=True))) if file.is_file() else []
    if present[:3] != names[:3]:
        raise InputError(f"{file} exists, and is not a table of this kind. Choose another name.")
    if lost := set(present).difference(names, omitted):
        raise InputError(f"{file} has a column {min(lost)[:80]!r} that would be lost. Choose another name.")
    return file


def write_table(
    path: StrPath, headings: Sequence[Heading], rows: Iterable[Row], omitted: Sequence[str] = ()
) -> int:
    """Write the rows, and return their number. The path is checked before the first row is asked for."""
    file = check_table_path(path, headings, omitted)
    extension = file.suffix.lower()
    write = _parquet if extension in PARQUET else _json_lines if extension in JSON_LINES else _csv
    count = 0

    def blocks() -> Iterator[list[Row]]:
        nonlocal count
        for block in chunked(rows, _ROWS_AT_ONCE):
            count += len(block)
            yield block

    try:
        with replacing(file) as stream:
            write(stream, headings, blocks())
    except UnicodeEncodeError as error:
        raise InputError(f"A file's name is not UTF-8, so {file.name} cannot hold it. Use .jsonl.") from error
    return count


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the file's place if the block succeeds."""
    partial = file.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def column_names(file: Path, *, of_every_row: bool = False) -> list[str]:
    """Those of a table as `write_table` writes it. Of any other file, none or nonsense."""
    with suppress(OSError, ValueError, TypeError, csv.Error), file.open("rb") as stream:
        if file.suffix.lower() in PARQUET:
            import pyarrow.parquet

            return [each.name for field in pyarrow.parquet.read_schema(stream) for each in field.flatten()]
        first = stream.readline(1 << 20).decode("utf-8-sig", errors="replace")
        if file.suffix.lower() not in JSON_LINES:
            return next(csv.reader([first]), [])
        names = dict(json.loads(first))
        for line in filter(bytes.strip, stream) if of_every_row else ():
            names.update(json.loads(line))
        return list(map(str, names))
    return []


def _csv(stream: BinaryIO, headings: Sequence[Heading], blocks: Iterable[list[Row]]) -> None:
    def write(rows: Iterable[Row]) -> None:
        text = io.StringIO(newline="")
        csv.writer(text).writerows(rows)
        stream.write(text.getvalue().encode())

    write([[guarded(heading.name) for heading in headings]])
    for block in blocks:
        write(zip(*map(_csv_column, zip(*block, strict=True)), strict=True))


def _csv_column(cells: Sequence[Any]) -> Iterable[Any]:
    types = set(map(type, cells))
    if types <= {int, float}:
        return cells
    if types == {str} and {text[:1] for text in cells}.isdisjoint((*_FORMULA_STARTS, "'")):
        return cells
    return map(_csv_cell, cells)


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(value)
    return json.dumps(_typed(value), ensure_ascii=False) if isinstance(value, bool | list | dict) else value


def _json_lines(stream: BinaryIO, headings: Sequence[Heading], blocks: Iterable[list[Row]]) -> None:
    names = [_typed(heading.name) for heading in headings]
    for block in blocks:
        lines = (json.dumps(dict(zip(names, map(_typed, row), strict=True))) + "\n" for row in block)
        stream.write("".join(lines).encode())


def _parquet(stream: BinaryIO, headings: Sequence[Heading], blocks: Iterable[list[Row]]) -> None:
    import pyarrow
    import pyarrow.parquet

    def arrow_type(heading: Heading) -> Any:
        name = {"integer": "int64", "float": "float64", "bool": "bool"}.get(heading.kind, "string")
        item = pyarrow.type_for_alias(name)
        return pyarrow.list_(item) if heading.is_list else item

    def arrow_column(heading: Heading, cells: Sequence[Any]) -> Any:
        if heading.is_list:
            cells = [cell if cell is None or isinstance(cell, list) else [cell] for cell in cells]
        try:
            return pyarrow.array(list(map(_typed, cells)), arrow_type(heading))
        except (pyarrow.ArrowException, OverflowError) as error:
            raise InputError(
                f"Parquet cannot hold the values of {heading.name!r}: {first_line(error)}. Use .jsonl."
            ) from error

    schema = pyarrow.schema([(_typed(heading.name), arrow_type(heading)) for heading in headings])
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for block in blocks:
            columns = list(map(arrow_column, headings, zip(*block, strict=True)))
            writer.write_batch(pyarrow.record_batch(columns, schema=schema))


def _typed(value: Any) -> Any:
    """A value where no spreadsheet computes it."""
    if isinstance(value, list):
        return list(map(_typed, value))
    return guarded(value, in_csv=False) if isinstance(value, str) else value
