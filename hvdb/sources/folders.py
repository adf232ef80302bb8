"""Walking folders for photos."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import translate
from typing import NamedTuple

from hvdb.errors import first_line
from hvdb.files import OWN_DATA_MARKER, StrPath, absolute
from hvdb.schema.extensions import JPEG_LIKE, RAW, SUFFIXES
from hvdb.schema.problems import Failure, Skipped

_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "recycler"}
    | {"trash", "__macosx", "system volume information", "lost+found"}
)


class File(NamedTuple):
    path: str
    root: str
    size: int
    mtime_ns: int
    sidecars: tuple[str, ...] = ()  # the paths of files beside it that describe it
    sidecar_stamp: str | None = None  # changes when they do; None if there are none


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def is_gone(path: str) -> bool:
    """Whether the file is known not to exist. One behind an unreadable folder or a dead link may well."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        parent = os.path.dirname(path)
        return os.path.exists(parent) or (parent != path and is_gone(parent))
    except OSError:
        pass
    return False


def why_unplugged(root: str) -> str | None:
    """Why a folder looks like a drive that is not there, if it does."""
    try:
        with os.scandir(root) as entries:
            return None if any(not entry.name.startswith(".") for entry in entries) else "empty"
    except NotADirectoryError:
        return None
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"


class Scan:
    """Iterating yields each photo under the paths once, in a stable order, and fills `failures`."""

    def __init__(
        self, paths: Iterable[StrPath], exclude: Sequence[str] = (), *, videos: bool = False
    ) -> None:
        self.roots = sorted({absolute(path) for path in paths}, key=lambda root: (len(root), root))
        self.failures: list[Failure] = []
        self.skipped: list[Skipped] = []
        patterns = [translate(os.path.normpath(pattern)) for pattern in exclude]
        self._excluded = re.compile("|".join(patterns), re.IGNORECASE) if patterns else None

    def __iter__(self) -> Iterator[File]:
        visited: set[tuple[int, int]] = set()
        folders = [root for root in self.roots if os.path.isdir(root)]
        named_files = set(self.roots).difference(folders)
        pending = [(root, root) for root in reversed(folders)]
        links: list[tuple[str, str]] = []  # followed last, so that a folder is known by its own name
        while pending or links:
            folder, root = pending.pop() if pending else links.pop(0)
            subfolders, names = self._list(folder, root, visited)
            pending += [(entry.path, root) for entry in reversed(subfolders) if not entry.is_symlink()]
            links += [(entry.path, root) for entry in subfolders if entry.is_symlink()]
            for path in names:
                named_files.discard(path)
                yield from self._file(path, root)
        for path in sorted(named_files):  # tried whatever its name
            if not self._is_excluded(path, os.path.dirname(path)):
                yield from self._file(path, os.path.dirname(path))

    def _list(
        self, folder: str, root: str, visited: set[tuple[int, int]]
    ) -> tuple[list[os.DirEntry[str]], list[str]]:
        try:
            status = os.stat(folder)
            if status.st_ino and (status.st_dev, status.st_ino) in visited:
                return [], []
            visited.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self.failures.append(Failure(folder, first_line(error)))
            return [], []
        subfolders, photos = [], []
        for entry in entries:
            if entry.name == OWN_DATA_MARKER:
                return [], []
            if entry.name.startswith(".") or self._is_excluded(entry.path, root):
                continue
            stem, _, suffix = entry.name.lower().rpartition(".")
            if entry.is_symlink() and not os.path.exists(entry.path):
                self.failures.append(Failure(entry.path, "a link to nothing"))
            elif entry.is_dir():
                if entry.name.lower() not in _SYSTEM_FOLDERS:
                    subfolders.append(entry)
            elif stem and suffix in SUFFIXES:
                photos.append((entry.path, stem, suffix))
        developed = {stem for _, stem, suffix in photos if suffix in JPEG_LIKE}
        return subfolders, [
            path for path, stem, suffix in photos if suffix not in RAW or stem not in developed
        ]

    def _is_excluded(self, path: str, root: str) -> bool:
        if not self._excluded:
            return False
        below = path[len(root) :].lstrip(os.sep)
        spellings = (os.path.basename(path), below, os.path.join(os.path.basename(root), below), path)
        return any(map(self._excluded.match, spellings))

    def _file(self, path: str, root: str) -> Iterator[File]:
        try:
            status = os.stat(path)
        except OSError as error:
            self.failures.append(Failure(path, first_line(error)))
        else:
            yield File(path, root, status.st_size, status.st_mtime_ns)
