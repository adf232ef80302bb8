"""Whether a stored file is still where it was."""

import os
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache

from hvdb.ingest.places import is_unwritten
from hvdb.media import belong_together
from hvdb.schema.asset import Part
from hvdb.sources.folders import File, Scan, is_gone, why_unplugged


class State(Enum):
    INTACT = auto()
    CHANGED = auto()  # there is a file, and only reading it can tell whether it has the same content
    VACATED = auto()
    OUT_OF_SIGHT = auto()  # a file on an unplugged drive has not moved, even if its twin turns up elsewhere


class Disk:
    """Made anew for each look, as it remembers which drives are plugged in."""

    def __init__(self) -> None:
        self._why_unplugged = cache(why_unplugged)

    def state(self, part: Part) -> State:
        if not (part.path and part.root):  # it came as a vector
            return State.OUT_OF_SIGHT
        if file := file_at(part.path, part.root):
            return State.INTACT if is_unwritten(part, file) else State.CHANGED
        if is_gone(part.path) and not self._why_unplugged(part.root):
            return State.VACATED
        return State.OUT_OF_SIGHT


def is_as_it_was_read(part: Part) -> bool:
    """Stricter than INTACT: a file that was moved away and back may have let another be seen in its place."""
    file = file_at(str(part.path), str(part.root))
    return file is not None and is_unwritten(part, file) and part.ctime_ns == file.ctime_ns


def files_of(parts: Iterable[Part]) -> list[File]:
    """Those of the parts' files that exist, with their sidecars."""
    roots = {part.path: part.root for part in parts if part.path and part.root and os.path.isfile(part.path)}
    scan = Scan(roots, videos=True, belong_together=belong_together)
    return [file._replace(root=roots[file.path]) for file in scan]


def file_at(path: str, root: str) -> File | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return File(
        path, root, status.st_size, status.st_mtime_ns, inode=status.st_ino, ctime_ns=status.st_ctime_ns
    )
