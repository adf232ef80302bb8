"""Finding the file that a catalogue means, among those that are being ingested."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cached_property
from urllib.parse import unquote

from hvdb.tables.table import resolve_path

_MATCHED_DEPTH = 4
_URL = re.compile(r"(?:[a-z][a-z\d+]+:)//[^/]*(?P<path>[^?#]*)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")

_Index = dict[str, list[str]]


class Finder:
    """Knows a file by its path, also from another folder or machine; by a URL; or by its bare name."""

    def __init__(self, paths: Collection[str], folder: str, references: Iterable[str]) -> None:
        """
        Args:
            paths: The files to choose from.
            folder: Where relative paths start.
            references: All that the catalogue has. A file that one names exactly is no other's near match.
        """
        self._paths = set(paths)
        self._folder = folder
        self._references = references
        self._indexes: dict[tuple[int, bool], _Index] = {}

    def exact(self, reference: str) -> str | None:
        """The file whose path, or whose URL, this is."""
        path = reference if reference in self._paths else resolve_path(self._folder, reference)
        return path if path in self._paths else None

    def find(self, reference: str) -> list[str]:
        """The files that a reference may mean."""
        if url := _URL.match(reference):
            return [reference] if reference in self._paths else self._by_ending(unquote(url["path"]), True)
        path = resolve_path(self._folder, reference)
        if path in self._paths:
            return [path]
        if os.path.isfile(path):  # a real file: only another way to that very file will do
            same = self._by_real_path.get(os.path.realpath(path))
            return [same] if same else []
        found = self._by_ending(reference, is_from_elsewhere=bool(_ABSOLUTE.match(reference)))
        if not found and reference.endswith(".0"):  # a number that went through pandas
            return self._by_ending(reference.removesuffix(".0"), is_from_elsewhere=False)
        return found

    def _by_ending(self, written: str, is_from_elsewhere: bool) -> list[str]:
        """All of a relative path must match, and as much as can of one from elsewhere."""
        parts = _last_parts(written)
        depths = range(len(parts), 0, -1)
        for depth in depths if is_from_elsewhere else depths[:1]:
            ending = "/".join(parts[-depth:])
            for with_extension in (True, False):
                if found := self._index(depth, with_extension).get(ending):
                    return found
        return []

    def _index(self, depth: int, with_extension: bool) -> _Index:
        if (depth, with_extension) not in self._indexes:
            index = self._indexes[depth, with_extension] = {}
            for path in self._unclaimed:
                parts = _last_parts(path if with_extension else os.path.splitext(path)[0])
                index.setdefault("/".join(parts[-depth:]), []).append(path)
        return self._indexes[depth, with_extension]

    @cached_property
    def _unclaimed(self) -> set[str]:
        return self._paths.difference(map(self.exact, self._references))

    @cached_property
    def _by_real_path(self) -> dict[str, str]:
        return {os.path.realpath(path): path for path in self._paths}


def _last_parts(path: str) -> list[str]:
    plain = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return [part for part in plain.split("/") if part.strip(".")][-_MATCHED_DEPTH:]
