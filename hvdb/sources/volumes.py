"""What is asked of any place that holds files, and the answers for this machine's own drives."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from hvdb.files import Status, require_file


class SourceFile(NamedTuple):
    """A photo or a video that a scan found."""

    path: str
    root: str
    size: int
    mtime_ns: int
    sidecars: tuple[str, ...] = ()  # the paths of files beside it that describe it
    sidecar_stamp: str | None = None  # changes when they do; None if there are none
    inode: int = 0
    ctime_ns: int = 0
    etag: str | None = None

    @property
    def status(self) -> Status:
        return Status(self.size, self.mtime_ns, self.inode, self.ctime_ns, self.etag)


class FolderEntry(Protocol):
    """A file or a folder in a listing, as `os.scandir` gives it."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> str: ...

    def is_dir(self) -> bool: ...

    def is_symlink(self) -> bool: ...


class Volume(Protocol):
    @property
    def requests_at_once(self) -> int:
        """How many files are worth looking at side by side."""

    def require(self, path: str) -> None:
        """Raise InputError unless there is such a file or folder."""

    def is_folder(self, path: str) -> bool: ...

    def identity(self, folder: str) -> object:
        """What all of a folder's paths share, or None if that is not known. Raises OSError."""

    def entries(self, folder: str) -> Sequence[FolderEntry]:
        """All that a folder holds, by name. Raises OSError."""

    def status(self, path: str) -> Status:
        """Raises OSError."""

    def expect(self, folders: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        """Learn side by side what would be slow to ask for one by one."""

    def is_gone(self, path: str) -> bool:
        """Whether the file is known not to exist. One behind an unreadable folder or a dead link may well."""

    def why_unplugged(self, root: str) -> str | None:
        """Why a folder looks like a drive that is not there, if it does."""


class LocalVolume:
    requests_at_once = 1

    def __init__(self) -> None:
        self._unplugged: dict[str, str | None] = {}

    def require(self, path: str) -> None:
        require_file(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def identity(self, folder: str) -> object:
        status = os.stat(folder)
        return (status.st_dev, status.st_ino) if status.st_ino else None

    def entries(self, folder: str) -> Sequence[FolderEntry]:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)

    def status(self, path: str) -> Status:
        return Status.of(os.stat(path))

    def expect(self, folders: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        pass

    def is_gone(self, path: str) -> bool:
        while _has_no_entry(path) and (parent := os.path.dirname(path)) != path:
            if os.path.exists(parent):
                return True
            path = parent
        return False

    def why_unplugged(self, root: str) -> str | None:
        if root not in self._unplugged:
            self._unplugged[root] = _why_unplugged(root)
        return self._unplugged[root]


def _has_no_entry(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _why_unplugged(root: str) -> str | None:
    try:
        with os.scandir(root) as entries:
            return None if any(not entry.name.startswith(".") for entry in entries) else "empty"
    except NotADirectoryError:
        return None
    except FileNotFoundError:
        return "missing"
    except OSError:
        return "unreadable"
