"""Recognising a known folder in another place, by a few of its stored files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from hvdb.errors import ImageError
from hvdb.files import is_url
from hvdb.ingest.disk import file_at
from hvdb.media import content_hash
from hvdb.ports import Store
from hvdb.schema.asset import Part
from hvdb.schema.payload import from_payload
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.volumes import FolderEntry
from hvdb.storage.assets import under
from hvdb.storage.sources import Source

_SAMPLE_SIZE = 32
_ENOUGH = 3  # of a sample's files, or half of a smaller one's


class Sample(NamedTuple):
    source: Source
    parts: dict[tuple[str, ...], Part]  # by the names that lead from the source to the file


class Likeness(NamedTuple):
    """A folder has files of the same sizes in the same places as a source."""

    source: Source
    hashes: dict[str, str | None]  # that the folder's files would have if they were the source's
    needed: int

    def is_proved(self, is_left_out: Callable[[str], object]) -> bool:
        same = (path for path, hash in self.hashes.items() if not is_left_out(path) and _has_hash(path, hash))
        return len(list(islice(same, self.needed))) == self.needed


class Origins:
    """Finds the sources that a folder may be a copy of. Its listing alone mostly rules that out."""

    def __init__(self, store: Store, sources: Iterable[Source], file_systems: FileSystems) -> None:
        self._store, self._sources, self._file_systems = store, list(sources), file_systems

    def alike(self, folder: str, entries: Sequence[FolderEntry]) -> Iterator[Likeness]:
        by_name = self._samples_by_first_name
        names = by_name.keys() & (entry.name for entry in entries) if by_name else ()
        samples = {path: sample for name in names for path, sample in by_name[name].items() if path != folder}
        for _, (source, parts) in sorted(samples.items()):
            hashes = {}
            for steps, part in parts.items():
                path = "/".join((folder, *steps)) if is_url(folder) else os.path.join(folder, *steps)
                file = file_at(path, folder, self._file_systems) if steps[0] in names else None
                if file and file.size == part.size:
                    hashes[path] = part.hash
            needed = min(_ENOUGH, (len(parts) + 1) // 2)
            if len(hashes) >= needed:
                yield Likeness(source, hashes, needed)

    @cached_property
    def _samples_by_first_name(self) -> dict[str, dict[str, Sample]]:
        by_name: dict[str, dict[str, Sample]] = defaultdict(dict)
        for sample in map(self._sample, self._sources):
            for steps in sample.parts:
                by_name[steps[0]][sample.source.path] = sample
        return by_name

    def _sample(self, source: Source) -> Sample:
        """Points come in the order of their ids, which are hashes, so these are from all over the folder."""
        points = next(self._store.scroll(under(source.path), batch=_SAMPLE_SIZE), None)
        parts = (from_payload(payload).part for payload in (points.payloads if points else ()))
        return Sample(source, {_steps(str(part.path), source.path): part for part in parts})


def _steps(path: str, folder: str) -> tuple[str, ...]:
    return tuple(path[len(folder) :].replace(os.sep, "/").lstrip("/").split("/"))


def _has_hash(path: str, hash: str | None) -> bool:
    try:
        return content_hash(path) == hash
    except ImageError:
        return False
