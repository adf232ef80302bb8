"""Walking folders for photos and videos."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from hvdb.errors import first_line
from hvdb.files import OWN_DATA_MARKER, StrPath, absolute, is_url
from hvdb.parallel import in_parallel
from hvdb.schema.extensions import VIDEO, VIDEO_OR_CODE
from hvdb.schema.problems import Failure, Skipped
from hvdb.sources import rules, sidecars
from hvdb.sources.companions import BelongTogether, Name, Sorted, possible_pairs, sort_files
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.volumes import FolderEntry, SourceFile, Volume

_MAX_DEPTH = 200  # a point lists every folder above it, so its size grows with the square of this


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/" if is_url(folder) else os.path.join(folder, ""))


def upwards(path: str) -> Iterator[str]:
    """The path, and each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


class Scan:
    """Iterating yields each picture under the paths once, in a stable order.

    Args:
        paths: Folders to walk, and files to take whatever their names. Either may be a URL that is allowed.
        why_left_out: The user's reason, if there is one, to leave out the file or folder with a path.
        on_entering: Is given each folder and all that it holds, before `why_left_out` is asked about those.
        videos: Whether to take videos.
        belong_together: Given the paths of a photo and of a RAW file or clip with the same name, whether
            they are one picture. By default the name alone says so.
        may_be_video: Looks into a file whose extension is also that of source code.
        file_systems: What is already known of the places.

    Attributes:
        roots: The paths, made absolute.
        failures: What could not be listed. Iterating fills it.
        skipped: Each file and folder that was left out, with the reason. Iterating fills it.
    """

    def __init__(
        self,
        paths: Iterable[StrPath],
        why_left_out: Callable[[str], str | None] = lambda path: None,
        *,
        on_entering: Callable[[str, Sequence[FolderEntry]], None] = lambda folder, entries: None,
        videos: bool = False,
        belong_together: BelongTogether = lambda photo, other: True,
        may_be_video: Callable[[str], bool] = lambda path: True,
        file_systems: FileSystems | None = None,
    ) -> None:
        self._named = {absolute(path) for path in paths}
        self.roots = sorted(self._named, key=lambda root: (len(root), root))
        self.failures: list[Failure] = []
        self.skipped: list[Skipped] = []
        self._why_left_out = why_left_out
        self._on_entering = on_entering
        self._videos = videos
        self._belong_together = belong_together
        self._may_be_video = may_be_video
        self._file_systems = file_systems or FileSystems()

    def __iter__(self) -> Iterator[SourceFile]:
        folders = [root for root in self.roots if self._file_systems.is_folder(root)]
        self._list_ahead(list(filter(is_url, folders)))
        self.failures.clear()
        self.skipped.clear()
        visited: dict[object, str] = {}
        named_files = self._named.difference(folders)
        pending = [(root, root) for root in reversed(folders)]
        links: deque[tuple[str, str]] = deque()  # followed last, so that a folder is known by its own name
        while pending or links:
            folder, root = pending.pop() if pending else links.popleft()
            volume = self._file_systems.volume(folder)
            subfolders, names = self._divide(self._entries(folder, visited))
            pending += [(entry.path, root) for entry in reversed(subfolders) if not entry.is_symlink()]
            links += [(entry.path, root) for entry in subfolders if entry.is_symlink()]
            pictures, skipped = self._sort(volume, self._without_code(names))
            self.skipped += [each for each in skipped if each.path not in self._named]
            named_files.difference_update(pictures)
            volume.expect(files=pictures)
            for path, sidecar_paths in pictures.items():
                if file := self._file(volume, path, root, sidecar_paths):
                    yield file
        yield from self._named_files(sorted(named_files))

    def _list_ahead(self, level: list[str]) -> None:
        """List remote folders side by side, level by level, but none that is left out."""
        while level:
            self._file_systems.expect(folders=level)
            level = [entry.path for folder in level for entry in self._divide(self._entries(folder, {}))[0]]

    def _entries(self, folder: str, visited: dict[object, str]) -> Sequence[FolderEntry]:
        """What a folder holds, or nothing if it is not to be read."""
        volume = self._file_systems.volume(folder)
        try:
            identity = volume.identity(folder)
            if identity and identity in visited:
                if visited[identity] != folder:  # and not merely named as well as found
                    self.skipped.append(Skipped(folder, rules.ALREADY_REACHED))
                return []
            visited[identity] = folder
            entries = volume.entries(folder)
        except OSError as error:
            self.failures.append(Failure(folder, first_line(error)))
            return []
        if any(entry.name == OWN_DATA_MARKER for entry in entries):
            self.skipped.append(Skipped(folder, rules.OWN_DATA))
            return []
        self._on_entering(folder, entries)
        return entries

    def _divide(self, entries: Sequence[FolderEntry]) -> tuple[list[FolderEntry], list[Name]]:
        """The subfolders and the files that no rule leaves out."""
        subfolders, names = [], []
        for entry in entries:
            if entry.name.startswith("."):
                self._skip(entry.path, rules.HIDDEN)
            elif reason := self._why_left_out(entry.path):
                self._skip(entry.path, reason)
            elif entry.is_symlink() and not os.path.exists(entry.path):
                self.failures.append(Failure(entry.path, "a link to nothing"))
            elif not entry.is_dir():
                names.append(Name(entry))
            elif reason := rules.why_folder_is_left_out(entry.path):
                self._skip(entry.path, reason)
            else:
                subfolders.append(entry)
        return subfolders, names

    def _without_code(self, names: list[Name]) -> list[Name]:
        kept = []
        for name in names:
            if name.suffix in VIDEO_OR_CODE and not self._may_be_video(name.path):
                self._skip(name.path, rules.unread_extension(name.suffix))
            else:
                kept.append(name)
        return kept

    def _sort(self, volume: Volume, names: list[Name]) -> Sorted:
        """On a server, the files that share a name are looked into side by side."""
        if volume.requests_at_once == 1:
            return sort_files(names, self._videos, self._belong_together)
        pairs = possible_pairs(names, self._videos)
        answers = in_parallel(lambda pair: self._belong_together(*pair), pairs, volume.requests_at_once)
        together = dict(zip(pairs, answers, strict=True))
        return sort_files(names, self._videos, lambda photo, other: together[photo, other])

    def _skip(self, path: str, reason: str) -> None:
        if path not in self._named:  # what was named has a turn of its own
            self.skipped.append(Skipped(path, reason))

    def _named_files(self, paths: list[str]) -> Iterator[SourceFile]:
        self._file_systems.expect(files=paths)
        sidecars_in = cache(self._sidecars_in)
        for path in paths:
            folder, volume = os.path.dirname(path), self._file_systems.volume(path)
            is_video = path.rpartition(".")[2].lower() in VIDEO
            if reason := self._why_left_out(path):
                self.skipped.append(Skipped(path, reason))
            elif is_video and not self._videos and not volume.is_gone(path):
                self.skipped.append(Skipped(path, rules.VIDEO_NOT_ASKED_FOR))
            elif file := self._file(volume, path, folder, sidecars_in(folder).get(path, ())):
                yield file

    def _sidecars_in(self, folder: str) -> dict[str, tuple[str, ...]]:
        """The sidecars that a walk would give each picture of a folder, so that naming one gives the same."""
        try:
            names = [Name(entry) for entry in self._file_systems.volume(folder).entries(folder)]
        except OSError:
            return {}
        if not any(name.suffix in sidecars.SUFFIXES for name in names):
            return {}
        return sort_files(names, self._videos, self._pairs_with_a_named_photo).pictures

    def _pairs_with_a_named_photo(self, photo: str, other: str) -> bool:
        return photo in self._named and other not in self._named and self._belong_together(photo, other)

    def _file(
        self, volume: Volume, path: str, root: str, sidecar_paths: tuple[str, ...]
    ) -> SourceFile | None:
        if path.count(os.sep) > _MAX_DEPTH:
            self.failures.append(Failure(path, f"it lies more than {_MAX_DEPTH} folders deep"))
            return None
        try:
            size, mtime_ns, inode, ctime_ns, etag = volume.status(path)
        except OSError as error:
            self.failures.append(Failure(path, first_line(error)))
            return None
        stamp = sidecars.stamp(sidecar_paths, volume.status) if sidecar_paths else None
        return SourceFile(path, root, size, mtime_ns, sidecar_paths, stamp, inode, ctime_ns, etag)
