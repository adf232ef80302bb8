"""Reading a table that `hvdb export` wrote, with its parts and all that is known of their files."""

import os
from collections.abc import Iterator, Set
from contextlib import nullcontext
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hvdb.catalogue.catalogue import Metadata
from hvdb.catalogue.cells import Cell, as_text
from hvdb.catalogue.kinds import Hints, type_columns
from hvdb.catalogue.lists import bracketed_items
from hvdb.catalogue.table import MAX_BYTES, read_table, resolve_path
from hvdb.catalogue.writing import column_names, without_guard
from hvdb.errors import InputError
from hvdb.files import absolute, is_url
from hvdb.ports import Payload, Store
from hvdb.schema import exported
from hvdb.schema.asset import Part
from hvdb.sources.remote.reading import local_copy
from hvdb.storage.columns import stored_forms, stored_kinds


class ExportedAsset(NamedTuple):
    id: str
    columns: Payload  # None is a blank cell
    parts: tuple[Part, ...]


def is_exported(metadata: Metadata) -> bool:
    """Whatever separator a spreadsheet has since saved it with."""
    if not isinstance(metadata.file, str | os.PathLike) or str(metadata.id_column).lower() != exported.ID:
        return False
    place = absolute(metadata.file)
    with local_copy(place, MAX_BYTES) if is_url(place) else nullcontext(Path(place)) as file:
        return any(f"{exported.OWN_PREFIX}hash" in name for name in column_names(file))


class ExportedTable:
    """It has a catalogue's `name`, `kinds`, `forms` and `codes`. The columns in `left_out` are not read."""

    def __init__(self, store: Store, metadata: Metadata, left_out: Set[str]) -> None:
        assert isinstance(metadata.file, str | os.PathLike)
        table = self._table = read_table(metadata.file, exported.LEADING)
        self.name = table.name
        self.ids = [without_guard(as_text(cell)) for cell in table.cells(table.require([exported.ID]))]
        self._require_runs_of_ids()
        self._names = {
            name: stored
            for name in table.columns
            if name not in exported.LEADING and not name.startswith(exported.OWN_PREFIX)
            if (stored := exported.stored_name(without_guard(name))) not in left_out
        }
        kinds, forms = stored_kinds(store), stored_forms(store)
        lists = {
            name
            for name, stored in self._names.items()
            if forms.get(stored) == "list"
            or (all if stored in kinds else any)(map(_is_list, filter(None, table.cells(name))))
        }
        hints = Hints(
            {name: kinds[stored] for name, stored in self._names.items() if stored in kinds},
            {},
            (metadata.date_order, metadata.decimal_mark),
            lists,
        )
        self._columns = type_columns(table, list(self._names), b"\1" * len(table), hints)
        filled = {self._names[name]: column for name, column in self._columns.items() if not column.is_blank}
        self.kinds = {name: column.kind for name, column in filled.items()}
        self.forms = {name: "list" if column.is_list else "single" for name, column in filled.items()}
        self.codes = set(filter(hints.holds_codes, filled))
        for _ in self._parts():  # so that a bad cell is found before anything is written
            pass

    def assets(self) -> Iterator[ExportedAsset]:
        """In the order of the rows. An asset's columns are those of its first row."""
        values = [
            chain.from_iterable(map(column.values, self._table.blocks(name)))
            for name, column in self._columns.items()
        ]
        cells = zip(*values, strict=True) if values else repeat(())
        for id, run in groupby(zip(self.ids, cells, self._parts(), strict=False), lambda row: row[0]):
            rows = list(run)
            columns = dict(zip(self._names.values(), map(_unguarded, rows[0][1]), strict=True))
            yield ExportedAsset(id, columns, tuple(part for _, _, part in rows))

    def _require_runs_of_ids(self) -> None:
        seen = set()
        for row, id in enumerate(self.ids):
            if not id or (id in seen and id != self.ids[row - 1]):
                fault = f"the rows with the id {id!r} must follow one another" if id else "the id is blank"
                raise InputError(f"{self._table.place(row)}: {fault}. Nothing was written.")
            seen.add(id)

    def _parts(self) -> Iterator[Part]:
        table = self._table
        columns = {"path": exported.PATH} | {
            name: exported.OWN_PREFIX + name for name in exported.PART_FIELDS
        }
        for row, cells in enumerate(zip(*map(table.cells, columns.values()), strict=True)):
            fields = {name: _field(name, cell) for name, cell in zip(columns, cells, strict=True) if cell}
            if "path" in fields and "://" not in fields["path"]:
                fields["path"] = resolve_path(table.folder, fields["path"])
            try:
                yield msgspec.convert(fields, Part, strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"{table.place(row)}: {error}. Nothing was written.") from error


def _is_list(cell: Cell) -> bool:
    return isinstance(cell, tuple) or (isinstance(cell, str) and bracketed_items(cell) is not None)


def _field(name: str, cell: Cell) -> Any:
    if name in exported.LIST_FIELDS:
        items = cell if isinstance(cell, tuple) else bracketed_items(str(cell)) or [str(cell)]
        return [without_guard(str(item)) for item in items]
    text = without_guard(as_text(cell))
    # A spreadsheet may have saved the numbers with decimal commas.
    return text.replace(",", ".") if exported.PART_FIELDS.get(name) == "float" else text


def _unguarded(value: Any) -> Any:
    """A catalogue's reader takes off the usual guards. Those that it is unsure of come off here."""
    if isinstance(value, list):
        return list(map(_unguarded, value))
    return without_guard(value) if isinstance(value, str) else value
