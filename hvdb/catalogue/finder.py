"""Finding the file that a catalogue means, among those that are being ingested."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Set
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from hvdb.catalogue.cells import Cell
from hvdb.catalogue.references import references
from hvdb.catalogue.table import resolve_path
from hvdb.files import is_url

NO_FILE = "no such image among the ingested files"
SEVERAL_FILES = "several files have this name"

_MATCHED_DEPTH = 4
_URL = re.compile(r"(?:[a-z][a-z\d+]+:)//[^/]*(?P<path>[^?#]*)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_BETWEEN_NAMES = re.compile("[,;|\n]")
_AMBIGUOUS = ""  # stands in for a path


class Found(NamedTuple):
    """What a path, a name or a URL in a catalogue leads to: a file, or else the reason why not."""

    reference: str
    path: str = ""
    fault: str = ""


class Finder:
    """Knows a file by its path, also from another folder or machine; by a URL; or by its bare name."""

    def __init__(self, paths: Collection[str], folder: str, cells: Iterable[Cell]) -> None:
        """
        Args:
            paths: The files to choose from.
            folder: Where relative paths start.
            cells: All that name files. A file that one names exactly is no other's near match.
        """
        self._paths = paths if isinstance(paths, Set | Mapping) else set(paths)
        self._folder = folder
        self._cells = cells
        self._indexes: dict[tuple[int, bool], dict[str, str]] = {}

    def find_all(self, cell: Cell) -> list[Found]:
        """The files that a cell names."""
        listed = references(cell)
        if isinstance(cell, str) and listed != [cell] and (whole := self._whole(cell)):
            return [Found(cell, whole)]
        found = list(map(self._find, listed))
        if len(found) == 1 and found[0].fault == NO_FILE and not _URL.match(listed[0]):
            # Names without extensions show no place to cut, so a cut must prove itself.
            names = list(filter(None, map(str.strip, _BETWEEN_NAMES.split(listed[0]))))
            if len(names) > 1 and all(each.path for each in map(self._find, names)):
                return list(map(self._find, names))
        return found or [Found(str(cell), fault=NO_FILE)]

    def _whole(self, cell: str) -> str | None:
        """A file whose own name looks like a list, as "a.jpg copy.jpg" does."""
        path = self._exact(cell)
        if path or "://" in cell:
            return path
        path = self._path(cell)
        return path if path and len(references(os.path.basename(path))) > 1 else None

    def _find(self, reference: str) -> Found:
        path = self._path(reference)
        if path is None:
            return Found(reference, fault=NO_FILE)
        return Found(reference, fault=SEVERAL_FILES) if path == _AMBIGUOUS else Found(reference, path)

    def _exact(self, reference: str) -> str | None:
        path = reference if reference in self._paths else resolve_path(self._folder, reference)
        return path if path in self._paths else None

    def _path(self, reference: str) -> str | None:
        if url := _URL.match(reference):
            if reference in self._paths:
                return reference
            return self._by_ending(unquote(url["path"]), is_from_elsewhere=True)
        if "." in reference:
            path = resolve_path(self._folder, reference)
            if path in self._paths:
                return path
            # For a real file only another way to that very file will do, unless the files are all remote.
            if os.path.isfile(path) and self._by_real_path:
                return self._by_real_path.get(os.path.realpath(path))
        is_from_elsewhere = (
            bool(_ABSOLUTE.match(reference)) and os.path.dirname(reference) not in self._folders
        )
        found = self._by_ending(reference, is_from_elsewhere)
        if found is None and reference.endswith(".0"):  # a number that went through pandas
            return self._by_ending(reference.removesuffix(".0"), is_from_elsewhere=False)
        return found

    def _by_ending(self, written: str, is_from_elsewhere: bool) -> str | None:
        """All of a relative path must match, and as much as can of one from elsewhere."""
        parts = _last_parts(written)
        depths = range(len(parts), 0, -1)
        extensions = (True, False) if "." in written else (False,)
        for depth in depths if is_from_elsewhere else depths[:1]:
            ending = "/".join(parts[-depth:])
            for with_extension in extensions:
                if (found := self._index(depth, with_extension).get(ending)) is not None:
                    return found
        return None

    def _index(self, depth: int, with_extension: bool) -> dict[str, str]:
        if (depth, with_extension) not in self._indexes:
            index = self._indexes[depth, with_extension] = {}
            for path in self._unclaimed:
                parts = _last_parts(path if with_extension else os.path.splitext(path)[0])
                ending = "/".join(parts[-depth:])
                index[ending] = _AMBIGUOUS if ending in index else path
        return self._indexes[depth, with_extension]

    @cached_property
    def _folders(self) -> set[str]:
        return set(map(os.path.dirname, self._paths))

    @cached_property
    def _unclaimed(self) -> list[str]:
        claimed = {self._exact(each) for cell in self._cells for each in references(cell) if "." in each}
        return [path for path in self._paths if path not in claimed]

    @cached_property
    def _by_real_path(self) -> dict[str, str]:
        return {os.path.realpath(path): path for path in self._paths if not is_url(path)}


def _last_parts(path: str) -> list[str]:
    plain = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    if "/" not in plain:
        return [plain]
    return [part for part in plain.split("/")[-2 * _MATCHED_DEPTH :] if part.strip(".")][-_MATCHED_DEPTH:]
