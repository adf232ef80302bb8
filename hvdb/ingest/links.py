"""One folder has one spelling in a collection, whatever links it is reached through."""

import os
from collections.abc import Iterable
from functools import lru_cache

from hvdb.files import is_url
from hvdb.sources.folders import is_under
from hvdb.sources.volumes import SourceFile


class Spelling:
    """Spells a path by the known folder that it really lies in."""

    def __init__(self, known_folders: Iterable[str]) -> None:
        self._real_paths = {
            folder: os.path.realpath(folder) for folder in known_folders if not is_url(folder)
        }
        self._respelled = lru_cache(maxsize=64)(self._respell)

    def of_root(self, path: str) -> str:
        if is_url(path):
            return path
        if os.path.isdir(path):
            return (self._respelled(path) or (path,))[0]
        return self.of_entry(path)

    def of_entry(self, path: str) -> str:
        """Only the folder that holds it is followed."""
        folder, name = os.path.split(path)
        respelled = self._respelled(folder)
        return os.path.join(respelled[0], name) if respelled else path

    def of_file(self, file: SourceFile) -> SourceFile:
        folder, _, name = file.path.rpartition(os.sep)
        if respelled := self._respelled(folder or os.sep):
            return file._replace(path=os.path.join(respelled[0], name), root=respelled[1])
        return file

    def _respell(self, folder: str) -> tuple[str, str] | None:
        """The folder's other spelling and the known folder that gives it, or None if it needs no other."""
        if is_url(folder):
            return None
        real = os.path.realpath(folder)
        spellings = {
            os.path.normpath(os.path.join(known, os.path.relpath(real, known_real))): known
            for known, known_real in self._real_paths.items()
            if is_under(real, known_real)
        }
        return None if folder in spellings else next(iter(spellings.items()), None)


def directory_entry(path: str) -> tuple[int, int, int, str] | None:
    """What two spellings of one path share: through a linked folder, or in another letter case.

    A link to a file is an entry of its own.
    """
    try:
        folder, entry = os.stat(os.path.dirname(path)), os.lstat(path)
    except (OSError, ValueError):
        return None
    if not entry.st_ino:  # some network drives give none
        return None
    return folder.st_dev, folder.st_ino, entry.st_ino, os.path.basename(path).casefold()
