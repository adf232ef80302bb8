"""Embeddings of texts that were seen before, so that editing one prompt of a thousand costs one prompt."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np

from hvdb.arrays import Array
from hvdb.files import cache_root, make_own_folder

_MOST_TEXTS = 200_000  # of one model, at up to 4 kB each; the oldest go first
_FLOATS = np.dtype("<f4")


class PromptCache:
    """One model's embeddings by key. A cache that is read-only, busy or damaged only costs time."""

    def __init__(self, fingerprint: str, dim: int) -> None:
        self._file = cache_root() / "prompts" / f"{fingerprint}-1.sqlite"
        self._vector_bytes = dim * _FLOATS.itemsize

    def find(self, keys: Iterable[bytes]) -> dict[bytes, Array]:
        found = {}
        with suppress(OSError, sqlite3.Error), self._connect() as database:
            for key in keys:
                row = database.execute("SELECT vector FROM embeddings WHERE key = ?", (key,)).fetchone()
                if row and len(row[0]) == self._vector_bytes:
                    found[key] = np.frombuffer(row[0], _FLOATS)
        return found

    def add(self, embeddings: dict[bytes, Array]) -> None:
        rows = [(key, vector.astype(_FLOATS).tobytes()) for key, vector in embeddings.items()]
        with suppress(OSError, sqlite3.Error), self._connect() as database:
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)
            database.execute(
                "DELETE FROM embeddings WHERE rowid <= (SELECT max(rowid) FROM embeddings) - ?",
                (_MOST_TEXTS,),
            )

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        make_own_folder(self._file.parent)
        try:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)")
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._file.unlink()
            raise
