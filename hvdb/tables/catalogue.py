"""A CSV of metadata, and matching its rows to files."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hvdb.errors import InputError
from hvdb.files import StrPath, absolute
from hvdb.ports import FieldKind, Payload
from hvdb.schema.columns import common_kind
from hvdb.schema.extensions import SUFFIXES
from hvdb.schema.payload import OWN
from hvdb.schema.problems import Failure
from hvdb.sources.folders import File
from hvdb.tables.table import PATH_COLUMNS, Table, read_table, resolve_path
from hvdb.tables.values import DateOrder, DecimalMark, Spelling, typed_columns

_MATCHED_DEPTH = 4


@dataclass(frozen=True)
class Metadata:
    """A CSV file, and how to read it."""

    file: StrPath
    id_column: str | None = None
    path_column: str | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None


@dataclass(frozen=True)
class Row:
    line: int
    id: str | None
    path: str | None  # as written
    columns: Payload  # None is a blank cell


class Catalog:
    def __init__(self, metadata: Metadata, stored: Mapping[str, FieldKind], *, needs_paths: bool) -> None:
        named = [name for name in (metadata.id_column, metadata.path_column) if name]
        table = read_table(metadata.file, [*named, *PATH_COLUMNS])
        self.file, self.folder = table.file, os.path.dirname(absolute(table.file))
        id_column = metadata.id_column and table.require([metadata.id_column])
        path_column = table.require([metadata.path_column]) if metadata.path_column else _path_column(table)
        if needs_paths and not path_column:
            raise InputError(
                f"{table.file} has no column of image paths. Name it with --path-column; "
                f"the columns are: {', '.join(table.columns[:30])}."
            )
        if OWN in table.columns:
            raise InputError(
                f"{table.file} has a column named {OWN}, which hvdb keeps for itself. Rename it."
            )
        self._pathless: list[Row] = []
        if needs_paths and path_column:  # a row of units or totals must not decide a column's type
            cells = zip(table.lines, table.values(path_column), strict=True)
            self._pathless, table = (
                [Row(line, None, None, {}) for line, cell in cells if not cell],
                table.having(path_column),
            )
        names = [name for name in table.columns if name != path_column]
        spelling = Spelling(metadata.date_order, metadata.decimal_mark)
        as_text = {name for name in names if stored.get(name) == "text"}
        typed = typed_columns(table, names, as_text, spelling)
        if clashes := {
            name for name, (kind, _) in typed.items() if common_kind(stored.get(name), kind) == "text" != kind
        }:
            typed |= typed_columns(table, sorted(clashes), clashes, spelling)
        self.kinds = {
            name: kind for name, (kind, values) in typed.items() if any(v is not None for v in values)
        }
        ids, paths = (
            table.verbatim(name) if name else [None] * len(table.rows) for name in (id_column, path_column)
        )
        self.rows = [
            Row(line, ids[i], paths[i], {name: values[i] for name, (_, values) in typed.items()})
            for i, line in enumerate(table.lines)
        ]

    def problem(self, row: Row, reason: str) -> Failure:
        return Failure(row.path or str(self.file), f"{self.file.name}, line {row.line}: {reason}")

    def distinct_rows(self, problems: list[Failure]) -> Iterator[Row]:
        """The first row of each id."""
        first_lines: dict[str, int] = {}
        for row in self.rows:
            if row.id == "":
                problems.append(self.problem(row, "the id is blank"))
            elif row.id is not None and first_lines.setdefault(row.id, row.line) != row.line:
                problems.append(
                    self.problem(row, f"the id {row.id!r} is already on line {first_lines[row.id]}")
                )
            else:
                yield row

    def match(self, files: Sequence[File], problems: list[Failure]) -> dict[str, list[Row]]:
        """The rows of each file's path. With ids, several rows may share one picture."""
        problems += [self.problem(row, "the path is blank") for row in self._pathless]
        rows = list(self.distinct_rows(problems))
        known = {file.path for file in files}
        exact = [resolve_path(self.folder, row.path or "") for row in rows]
        finder = _LooseFinder(known, set(exact))
        matched: dict[str, list[Row]] = defaultdict(list)
        for row, path in zip(rows, exact, strict=True):
            found = [path] if path in known else finder.find(row.path or "", path)
            if len(found) != 1:
                reason = "several files have this name" if found else "no such image among the ingested files"
                problems.append(self.problem(row, reason))
            elif row.id is None and found[0] in matched:
                problems.append(
                    self.problem(row, f"this file is already on line {matched[found[0]][0].line}")
                )
            else:
                matched[found[0]].append(row)
        return matched


def _path_column(table: Table) -> str | None:
    """The column that mostly names image files, or failing that one that is called `path`."""
    for name in sorted(table.columns, key=lambda column: column != table.find(PATH_COLUMNS)):
        cells = [cell for cell in table.values(name)[:1000] if cell]
        files = [cell for cell in cells if cell.rpartition(".")[2].lower() in SUFFIXES and "://" not in cell]
        if 2 * len(files) > len(cells):
            return name
    return table.find(["path"])


class _LooseFinder:
    """Finds a file whose path was written from another folder, on another machine or in another case."""

    def __init__(self, paths: set[str], claimed: set[str]) -> None:
        self._paths, self._claimed = paths, claimed
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_real_path: dict[str, str] = {}

    def find(self, written: str, resolved: str) -> list[str]:
        if os.path.exists(resolved):  # a real file: only another way to that very file will do
            self._by_real_path = self._by_real_path or {os.path.realpath(path): path for path in self._paths}
            same = self._by_real_path.get(os.path.realpath(resolved))
            return [same] if same else []
        if not self._by_ending:
            for path in self._paths - self._claimed:
                for ending in _endings(path):
                    self._by_ending[ending].append(path)
            self._by_ending[()] = []
        is_from_elsewhere = re.match(r"[/\\]|[A-Za-z]:", written)
        endings = _endings(written)[: None if is_from_elsewhere else 1]
        return next((self._by_ending[ending] for ending in endings if ending in self._by_ending), [])


def _endings(path: str) -> list[tuple[str, ...]]:
    """The last parts of a path, longest first."""
    plain = unicodedata.normalize("NFC", path).casefold()
    parts = [part for part in re.split(r"[/\\]", plain) if part.strip(".")][-_MATCHED_DEPTH:]
    return [tuple(parts[start:]) for start in range(len(parts))]
