"""Whether a stored file is still where it was."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import partial

from hvdb.ingest.places import is_unwritten
from hvdb.media import belong_together
from hvdb.schema.asset import Part
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import Scan
from hvdb.sources.volumes import SourceFile


class State(Enum):
    INTACT = auto()
    CHANGED = auto()  # there is a file, and only reading it can tell whether it has the same content
    VACATED = auto()
    OUT_OF_SIGHT = auto()  # a file on an unplugged drive has not moved, even if its twin turns up elsewhere


def state_of(part: Part, file_systems: FileSystems) -> State:
    if not (part.path and part.root):  # it came as a vector
        return State.OUT_OF_SIGHT
    if file := file_at(part.path, part.root, file_systems):
        return State.INTACT if is_unwritten(part, file) else State.CHANGED
    if file_systems.is_gone(part.path) and not file_systems.why_unplugged(part.root):
        return State.VACATED
    return State.OUT_OF_SIGHT


def is_as_it_was_read(part: Part, file_systems: FileSystems) -> bool:
    """Stricter than INTACT: a file that was moved away and back may have let another be seen in its place."""
    file = file_at(str(part.path), str(part.root), file_systems)
    return file is not None and is_unwritten(part, file) and part.ctime_ns == file.ctime_ns


def files_of(parts: Iterable[Part], file_systems: FileSystems) -> list[SourceFile]:
    """Those of the parts' files that exist, with their sidecars."""
    roots = {part.path: part.root for part in parts if part.path and part.root}
    existing = [
        path
        for path in roots
        if file_at(path, roots[path], file_systems) and not file_systems.is_folder(path)
    ]
    scan = Scan(
        existing,
        videos=True,
        belong_together=partial(belong_together, status=file_systems.status),
        file_systems=file_systems,
    )
    return [file._replace(root=roots[file.path]) for file in scan]


def file_at(path: str, root: str, file_systems: FileSystems) -> SourceFile | None:
    try:
        size, mtime_ns, inode, ctime_ns, etag = file_systems.status(path)
    except (OSError, ValueError):
        return None
    return SourceFile(path, root, size, mtime_ns, inode=inode, ctime_ns=ctime_ns, etag=etag)
