"""Whether a stored file is still where it was."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import partial

from hvdb.ingest.places import is_unwritten
from hvdb.media import belong_together
from hvdb.schema.asset import Part
from hvdb.sources.folders import File, Scan
from hvdb.sources.view import View


class State(Enum):
    INTACT = auto()
    CHANGED = auto()  # there is a file, and only reading it can tell whether it has the same content
    VACATED = auto()
    OUT_OF_SIGHT = auto()  # a file on an unplugged drive has not moved, even if its twin turns up elsewhere


def state_of(part: Part, view: View) -> State:
    if not (part.path and part.root):  # it came as a vector
        return State.OUT_OF_SIGHT
    if file := file_at(part.path, part.root, view):
        return State.INTACT if is_unwritten(part, file) else State.CHANGED
    if view.is_gone(part.path) and not view.why_unplugged(part.root):
        return State.VACATED
    return State.OUT_OF_SIGHT


def is_as_it_was_read(part: Part, view: View) -> bool:
    """Stricter than INTACT: a file that was moved away and back may have let another be seen in its place."""
    file = file_at(str(part.path), str(part.root), view)
    return file is not None and is_unwritten(part, file) and part.ctime_ns == file.ctime_ns


def files_of(parts: Iterable[Part], view: View) -> list[File]:
    """Those of the parts' files that exist, with their sidecars."""
    roots = {part.path: part.root for part in parts if part.path and part.root}
    existing = [path for path in roots if file_at(path, roots[path], view) and not view.is_folder(path)]
    scan = Scan(
        existing, videos=True, belong_together=partial(belong_together, status=view.status), view=view
    )
    return [file._replace(root=roots[file.path]) for file in scan]


def file_at(path: str, root: str, view: View) -> File | None:
    try:
        size, mtime_ns, inode, ctime_ns, etag = view.status(path)
    except (OSError, ValueError):
        return None
    return File(path, root, size, mtime_ns, inode=inode, ctime_ns=ctime_ns, etag=etag)
