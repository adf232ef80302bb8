"""A catalogue's column of ids."""

from collections.abc import Iterator

import numpy as np

from hvdb.arrays import Array
from hvdb.catalogue.cells import as_text, unguarded
from hvdb.catalogue.kinds import WHOLE_FLOAT, Hints, why_codes_are_cut
from hvdb.catalogue.table import Table
from hvdb.errors import InputError


class Ids:
    """Each row's id. They are looked up by 64-bit hashes, which take a tenth of the room of a set.

    Attributes:
        filled: For each row, whether it has an id.
    """

    def __init__(self, table: Table, column: str, hints: Hints) -> None:
        self._table, self._column = table, column
        if cause := why_codes_are_cut(table, column):
            raise InputError(f"The ids cannot be used. {cause}")
        written = filter(None, map(as_text, table.cells(column)))
        self._are_whole_floats = all(map(WHOLE_FLOAT.fullmatch, written))
        stored = hints.stored_kinds.get(column)
        self._are_fractions = stored == "float" or (  # then 7.0 is a key as it is
            stored == "text"
            and self._are_whole_floats
            and any(WHOLE_FLOAT.fullmatch(str(value)) for value in hints.stored_values(column))
        )
        self._hashes = np.fromiter(map(hash, self), np.int64, len(table))
        self._sorted_hashes = np.sort(np.concatenate([self._hashes, np.asarray(table.fragments, np.int64)]))
        self.filled: Array = self._hashes != hash("")

    def __iter__(self) -> Iterator[str]:
        ids = map(as_text, self._table.cells(self._column))
        if self._are_fractions:
            return ids
        return (id.removesuffix(".0") for id in ids) if self._are_whole_floats else map(unguarded, ids)

    def __contains__(self, id: str) -> bool:
        place = self._sorted_hashes.searchsorted(hash(id))
        return bool(id and place < len(self._sorted_hashes) and self._sorted_hashes[place] == hash(id))

    def first_rows(self, counted: Array) -> Array:
        """For each row that is true in `counted`, the index of the first such row with its id."""
        rows = np.flatnonzero(counted)
        _, firsts, groups = np.unique(self._hashes[rows], return_index=True, return_inverse=True)
        first_rows = np.arange(len(counted))
        first_rows[rows] = rows[firsts][groups]
        return first_rows

    def in_runs(self) -> Array:
        """For each row, whether a neighbour has its id."""
        is_like_next = np.zeros(len(self._hashes), bool)
        is_like_next[:-1] = self._hashes[:-1] == self._hashes[1:]
        return is_like_next | np.roll(is_like_next, 1)
