"""The marker of an unfinished write: an empty file, whose name says how much of the manifest still holds.

A file that differs from its checksum is damaged only if nobody had the right to change it. So hvdb sets a
marker before Edge may write, and removes it once the manifest is up to date. A killed writer leaves it there.
"""

import os
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from hvdb_qdrant.edge import files


class Trust(IntEnum):
    """How much of the manifest holds. Each level includes the ones before it."""

    NOTHING = 0  # there is no manifest
    DOCUMENTS = 1  # while a search index is built
    SEGMENTS = 2  # none is half made: while the shard is loaded, or its fields or named vectors change
    LASTING_FILES = 3  # while points are written
    EVERYTHING = 4

    def covers(self, file: str) -> bool:
        """Whether the file must match its checksum."""
        if file.startswith("documents/"):
            return self >= Trust.DOCUMENTS
        return self >= (Trust.LASTING_FILES if files.is_lasting(file) else Trust.EVERYTHING)


_MARKERS = {
    Trust.DOCUMENTS: "unfinished-build",
    Trust.SEGMENTS: "unfinished-change",
    Trust.LASTING_FILES: "unfinished-write",
}


def read_marker(folder: Path) -> Trust:
    """The trust that the collection's markers leave. Of two, the lower one counts."""
    marked = (trust for trust, name in _MARKERS.items() if (folder / name).exists())
    return min(marked, default=Trust.EVERYTHING)


def set_marker(folder: Path, trust: Trust) -> None:
    """Leave just the marker for `trust`, which is none for EVERYTHING."""
    before = read_marker(folder)
    if trust in _MARKERS:
        (folder / _MARKERS[trust]).touch()
    if trust < before:
        _sync(folder)  # before any of the writes that the marker allows
    for other, name in _MARKERS.items():
        if other != trust:
            (folder / name).unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
