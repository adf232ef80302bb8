"""Matching a picture to the files beside it that describe it, by their names."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import xxhash

from hvdb.files import Status

SUFFIXES = ("xmp", "json")

_TAKEOUT_ENDING = "supplemental-metadata"
_TAKEOUT_LONGEST = 46  # UTF-16 units before ".json"; Takeout cuts off the rest
_COPY_NUMBER = re.compile(r"\(\d+\)$")
# Takeout gives an edited copy no JSON of its own, and marks it in the account's language.
_EDITED = (
    *("edited", "effects", "smile", "mix", "bearbeitet", "modifié", "ha editado", "editado", "editada"),
    *("editat", "modificato", "bewerkt", "edytowane", "redigerad", "編集済み", "编辑"),
)


class Sidecars:
    """The .xmp and .json files of one folder."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._xmp: dict[str, str] = {}
        self._takeout: dict[tuple[str, str], str] = {}  # by the picture's name and its copy number
        for path in paths:
            described, _, suffix = _folded_name(path).rpartition(".")
            if suffix == "xmp":
                self._xmp[described] = path
            elif suffix == "json":
                described, number = _without_copy_number(described)
                name, dot, ending = described.rpartition(".")
                self._takeout[name if dot and _TAKEOUT_ENDING.startswith(ending) else described, number] = (
                    path
                )

    def of(self, path: str, *, owns_stem: bool = True) -> list[str]:
        """Find a picture's sidecars.

        Args:
            path: A picture in this folder.
            owns_stem: Whether a sidecar named without the picture's extension is this picture's.

        Returns:
            Their paths, the most trusted first: a.jpg.xmp, a.xmp, then Takeout's JSON.
        """
        name = _folded_name(path)
        stem, _, suffix = name.rpartition(".")
        found = [self._xmp.get(name), self._xmp.get(stem) if owns_stem else None]
        if self._takeout:
            found.append(self._takeout_file(stem, suffix, owns_stem))
        return [sidecar for sidecar in found if sidecar]

    def _takeout_file(self, stem: str, suffix: str, owns_stem: bool) -> str | None:
        if sidecar := self._takeout.get((f"{stem}.{suffix}", "")):
            return sidecar
        # The second a.jpg is a(1).jpg, and has a.jpg(1).json. But a(1).jpg may also be its real name.
        unnumbered, number = _without_copy_number(stem)
        for title, copy in ((stem, ""), (unnumbered, number), (_unedited(unnumbered), number)):
            name = f"{title}.{suffix}"
            for described in (name, _shortened(name), title if owns_stem else name):
                if sidecar := self._takeout.get((described, copy)):
                    return sidecar
        return None


def stamp(paths: Sequence[str], status_of: Callable[[str], Status]) -> str | None:
    """A short text that changes when a picture's sidecars do, or None if it has none."""
    stamps = []
    for path in paths:
        try:
            status = status_of(path)
        except OSError:
            continue
        # Editors can keep the modification time, and a new rating keeps the size.
        stamps.append(f"{status.size}:{status.mtime_ns}:{status.etag or status.ctime_ns}")
    return xxhash.xxh3_64_hexdigest(" ".join(stamps).encode()) if stamps else None


def _folded_name(path: str) -> str:
    return unicodedata.normalize("NFC", os.path.basename(path).lower())


def _shortened(name: str) -> str:
    return name.encode("utf-16-le", "surrogatepass")[: 2 * _TAKEOUT_LONGEST].decode("utf-16-le", "ignore")


def _unedited(stem: str) -> str:
    """The original's stem. In a long name, the mark of an edit is cut off too."""
    original, _, mark = stem.rpartition("-")
    is_cut = _shortened(f"{stem}.") != f"{stem}."
    is_edited = mark in _EDITED or (is_cut and any(word.startswith(mark) for word in _EDITED))
    return original if original and is_edited else stem


def _without_copy_number(name: str) -> tuple[str, str]:
    number = _COPY_NUMBER.search(name) if name.endswith(")") else None
    return (name[: number.start()], number[0]) if number else (name, "")
