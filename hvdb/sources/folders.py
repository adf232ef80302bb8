"""Walking folders for photos and videos."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from hvdb.errors import first_line
from hvdb.files import OWN_DATA_MARKER, StrPath, absolute
from hvdb.schema.extensions import VIDEO
from hvdb.schema.problems import Failure, Skipped
from hvdb.sources import rules, sidecars
from hvdb.sources.companions import BelongTogether, Name, sort_files


class File(NamedTuple):
    path: str
    root: str
    size: int
    mtime_ns: int
    sidecars: tuple[str, ...] = ()  # the paths of files beside it that describe it
    sidecar_stamp: str | None = None  # changes when they do; None if there are none
    inode: int = 0
    ctime_ns: int = 0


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
    """Iterating yields each picture under the paths once, in a stable order.

    Args:
        paths: Folders to walk, and files to take whatever their names.
        exclude: Patterns of names, or of paths from a given folder, to leave out.
        videos: Whether to take videos.
        belong_together: Given the paths of a photo and of a RAW file or clip with the same name, whether
            they are one picture. By default the name alone says so.

    Attributes:
        roots: The paths, made absolute.
        failures: What could not be listed. Iterating fills it.
        skipped: Each file and folder that was left out, with the reason. Iterating fills it.
    """

    def __init__(
        self,
        paths: Iterable[StrPath],
        exclude: Sequence[str] = (),
        *,
        videos: bool = False,
        belong_together: BelongTogether = lambda photo, other: True,
    ) -> None:
        self._named = {absolute(path) for path in paths}
        self.roots = sorted(self._named, key=lambda root: (len(root), root))
        self.failures: list[Failure] = []
        self.skipped: list[Skipped] = []
        self._excludes = rules.Excludes(exclude)
        self._videos = videos
        self._belong_together = belong_together

    def __iter__(self) -> Iterator[File]:
        self.failures.clear()
        self.skipped.clear()
        visited: dict[tuple[int, int], str] = {}
        folders = [root for root in self.roots if os.path.isdir(root)]
        named_files = self._named.difference(folders)
        pending = [(root, root) for root in reversed(folders)]
        links: deque[tuple[str, str]] = deque()  # followed last, so that a folder is known by its own name
        while pending or links:
            folder, root = pending.pop() if pending else links.popleft()
            subfolders, names = self._divide(self._entries(folder, visited), root)
            pending += [(entry.path, root) for entry in reversed(subfolders) if not entry.is_symlink()]
            links += [(entry.path, root) for entry in subfolders if entry.is_symlink()]
            pictures, skipped = sort_files(names, self._videos, self._belong_together)
            self.skipped += [each for each in skipped if each.path not in self._named]
            named_files.difference_update(pictures)
            for path, sidecar_paths in pictures.items():
                if file := self._file(path, root, sidecar_paths):
                    yield file
        yield from self._named_files(sorted(named_files))

    def _entries(self, folder: str, visited: dict[tuple[int, int], str]) -> list[os.DirEntry[str]]:
        """What a folder holds, or nothing if it is not to be read."""
        try:
            status = os.stat(folder)
            identity = (status.st_dev, status.st_ino)
            if status.st_ino and identity in visited:
                if visited[identity] != folder:  # and not merely named as well as found
                    self.skipped.append(Skipped(folder, rules.ALREADY_REACHED))
                return []
            visited[identity] = folder
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            self.failures.append(Failure(folder, first_line(error)))
            return []
        if OWN_DATA_MARKER in entries:
            self.skipped.append(Skipped(folder, rules.OWN_DATA))
            return []
        return [entries[name] for name in sorted(entries)]

    def _divide(
        self, entries: list[os.DirEntry[str]], root: str
    ) -> tuple[list[os.DirEntry[str]], list[Name]]:
        """The subfolders and the files that no rule leaves out."""
        subfolders, names = [], []
        has_excludes = bool(self._excludes)
        for entry in entries:
            if entry.name[0] == ".":
                self._skip(entry.path, rules.HIDDEN)
            elif has_excludes and self._excludes.match(entry.path, root):
                self._skip(entry.path, rules.EXCLUDED)
            elif entry.is_symlink() and not os.path.exists(entry.path):
                self.failures.append(Failure(entry.path, "a link to nothing"))
            elif not entry.is_dir():
                names.append(Name(entry))
            elif reason := rules.why_folder_is_left_out(entry.path):
                self._skip(entry.path, reason)
            else:
                subfolders.append(entry)
        return subfolders, names

    def _skip(self, path: str, reason: str) -> None:
        if path not in self._named:  # what was named has a turn of its own
            self.skipped.append(Skipped(path, reason))

    def _named_files(self, paths: list[str]) -> Iterator[File]:
        sidecars_in = cache(self._sidecars_in)
        for path in paths:
            folder = os.path.dirname(path)
            is_video = path.rpartition(".")[2].lower() in VIDEO
            if self._excludes.match(path, folder):
                self.skipped.append(Skipped(path, rules.EXCLUDED))
            elif is_video and not self._videos and os.path.exists(path):
                self.skipped.append(Skipped(path, rules.VIDEO_NOT_ASKED_FOR))
            elif file := self._file(path, folder, sidecars_in(folder).get(path, ())):
                yield file

    def _sidecars_in(self, folder: str) -> dict[str, tuple[str, ...]]:
        """The sidecars that a walk would give each picture of a folder, so that naming one gives the same."""
        try:
            with os.scandir(folder) as listing:
                names = [Name(entry) for entry in sorted(listing, key=lambda entry: entry.name)]
        except OSError:
            return {}
        if not any(name.suffix in sidecars.SUFFIXES for name in names):
            return {}
        return sort_files(names, self._videos, self._pairs_with_a_named_photo).pictures

    def _pairs_with_a_named_photo(self, photo: str, other: str) -> bool:
        return photo in self._named and other not in self._named and self._belong_together(photo, other)

    def _file(self, path: str, root: str, sidecar_paths: tuple[str, ...]) -> File | None:
        try:
            status = os.stat(path)
        except OSError as error:
            self.failures.append(Failure(path, first_line(error)))
            return None
        stamp = sidecars.stamp(sidecar_paths) if sidecar_paths else None
        return File(
            path,
            root,
            status.st_size,
            status.st_mtime_ns,
            sidecar_paths,
            stamp,
            status.st_ino,
            status.st_ctime_ns,
        )
