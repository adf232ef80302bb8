"""What an ingest is asked to store: the files under its sources, and what a catalogue says of them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from more_itertools import map_reduce, unique_everseen

from hvdb.ingest.links import Spelling
from hvdb.ingest.options import IngestOptions
from hvdb.media import belong_together
from hvdb.progress import log
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Failure, Skipped
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import Scan
from hvdb.sources.volumes import SourceFile
from hvdb.storage.sources import Source

if TYPE_CHECKING:
    from hvdb.catalogue.catalogue import Catalogue


class Discovered(NamedTuple):
    """A catalogue's listing with its files, or one file that has none."""

    files: tuple[SourceFile, ...]
    listing: Listing | None = None


class Discovery:
    """Iterating gives this ingest's share of the files. The other members hold once it has ended."""

    def __init__(
        self,
        sources: Sequence[Source],
        catalogue: Catalogue | None,
        spelling: Spelling,
        options: IngestOptions,
        file_systems: FileSystems,
        videos: bool,
    ) -> None:
        self.roots = list(dict.fromkeys(spelling.of_root(source.path) for source in sources))
        self.files_being_written = 0
        self.paths_with_ids: set[str] = set()
        self._catalogue = catalogue
        self._spelling = spelling
        self._options = options
        self._row_problems: list[Failure] = []
        self._keys_without_ids: set[str] = set()
        self._unlisted_files: dict[str, SourceFile] = {}
        paths_by_exclude = map_reduce(sources, lambda source: source.exclude, lambda source: source.path)
        are_a_pair = partial(belong_together, status=file_systems.status)
        self._scans = [
            Scan(paths, exclude, videos=videos, belong_together=are_a_pair, file_systems=file_systems)
            for exclude, paths in paths_by_exclude.items()
        ]

    def __iter__(self) -> Iterator[Discovered]:
        if self._catalogue is None:
            everything = (Discovered((self._spelling.of_file(file),)) for file in self._scanned())
            return filter(self._is_due, everything)
        return filter(self._is_due, self._with_listings(self._catalogue))

    @property
    def failures(self) -> list[Failure]:
        return [failure for scan in self._scans for failure in scan.failures] + self._row_problems

    @property
    def skipped(self) -> list[Skipped]:
        return list(unique_everseen(each for scan in self._scans for each in scan.skipped))

    def is_listed(self, key: str) -> bool:
        """Whether the catalogue has a listing of its own for the asset with this key."""
        return key in self._keys_without_ids or (self._catalogue is not None and self._catalogue.has_id(key))

    def unlisted(self, paths: set[str]) -> list[Discovered]:
        """Those of the paths that the scan found and the catalogue does not list."""
        return [
            Discovered((self._unlisted_files[path],)) for path in sorted(paths & self._unlisted_files.keys())
        ]

    def _scanned(self) -> Iterator[SourceFile]:
        files = (file for scan in self._scans for file in scan)
        return files if len(self._scans) == 1 else unique_everseen(files, key=lambda file: file.path)

    def _with_listings(self, catalogue: Catalogue) -> Iterator[Discovered]:
        files = {file.path: self._spelling.of_file(file) for file in self._scanned()}
        self._unlisted_files = unlisted = {file.path: file for file in files.values()}
        for listing in catalogue.match(files, self._row_problems) if files else ():
            listed = tuple(files[path] for path in listing.paths)
            paths = tuple(file.path for file in listed)
            for path in paths:
                unlisted.pop(path, None)
            if listing.id is None:
                self._keys_without_ids.add(paths[0])
            else:
                self.paths_with_ids.update(paths)
            yield Discovered(listed, listing._replace(paths=paths))
        if unlisted:
            example = next(iter(unlisted))
            log.warning("Files that have no row in the catalogue: %d, such as %s.", len(unlisted), example)
        yield from (Discovered((file,)) for file in unlisted.values())

    def _is_due(self, discovered: Discovered) -> bool:
        if not self._options.in_share(discovered.files[0].path):
            return False
        if quiet := self._options.quiet_seconds:
            # A copy may keep the original's mtime, but each write moves the ctime.
            ages = (time.time() - file.ctime_ns / 1e9 for file in discovered.files)
            if any(abs(age) < quiet for age in ages):
                self.files_being_written += 1
                return False
        return True
