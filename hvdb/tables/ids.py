"""A catalogue's column of ids."""

from collections.abc import Iterator

import numpy as np

from hvdb.arrays import Array
from hvdb.ports import FieldKind
from hvdb.tables.cells import as_text
from hvdb.tables.kinds import WHOLE_FLOAT
from hvdb.tables.table import Table


class Ids:
    """Each row's id. They are looked up by 64-bit hashes, which take a tenth of the room of a set."""

    def __init__(self, table: Table, column: str, stored_kind: FieldKind | None) -> None:
        self._table, self._column = table, column
        filled = filter(None, map(as_text, table.cells(column)))
        # A collection that has 7.0 as a key keeps it.
        self._are_whole_floats = stored_kind in (None, "integer") and all(map(WHOLE_FLOAT.fullmatch, filled))
        self._hashes = np.fromiter(map(hash, self), np.int64, len(table))
        self._sorted_hashes = np.sort(self._hashes)

    def __iter__(self) -> Iterator[str]:
        ids = map(as_text, self._table.cells(self._column))
        return (id.removesuffix(".0") for id in ids) if self._are_whole_floats else ids

    def __contains__(self, id: str) -> bool:
        place = self._sorted_hashes.searchsorted(hash(id))
        return bool(id and place < len(self._sorted_hashes) and self._sorted_hashes[place] == hash(id))

    def first_rows(self, rows: bytes) -> Array:
        """For each row, the index of the first with its id. Only rows whose byte in `rows` is not 0 count."""
        counted = np.flatnonzero(np.frombuffer(rows, np.uint8))
        _, firsts, groups = np.unique(self._hashes[counted], return_index=True, return_inverse=True)
        first_rows = np.arange(len(rows))
        first_rows[counted] = counted[firsts][groups]
        return first_rows
