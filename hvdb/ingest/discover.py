"""What an ingest is asked to store: the files under its sources, and what its catalogues say of them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from more_itertools import chunked, unique_everseen

from hvdb.ingest.catalogues import OpenCatalogue
from hvdb.ingest.destination import Destination
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.shares import sizes_for_every_share
from hvdb.media import belong_together
from hvdb.media.containers import may_be_video
from hvdb.progress import log
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Failure, Skipped
from hvdb.sources import rules
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import Scan, is_under
from hvdb.sources.volumes import SourceFile
from hvdb.storage.assets import assets_with_keys


class Discovered(NamedTuple):
    """A catalogue's listing with its files, or one file that has none."""

    files: tuple[SourceFile, ...]
    listing: Listing | None = None
    catalogue: OpenCatalogue | None = None
    is_repeated: bool = False  # the row was stored as it is, so only a new file makes it count


class Discovery:
    """Iterating gives this ingest's share of the files. The other members hold once it has ended."""

    def __init__(
        self,
        paths: Sequence[str],
        destination: Destination,
        options: IngestOptions,
        file_systems: FileSystems,
    ) -> None:
        self.files_being_written = 0
        self._destination, self._options, self._file_systems = destination, options, file_systems
        self._scope, self._catalogues = destination.scope, destination.catalogues.open
        self._row_problems: list[Failure] = []
        self._removed_ids: list[Skipped] = []
        self._keys_without_ids: set[str] = set()
        self._files: dict[str, SourceFile] = {}  # only if there are catalogues
        self._scan = Scan(
            paths,
            self._scope.why_left_out,
            on_entering=self._scope.take_over_excludes,
            videos=destination.videos,
            belong_together=partial(belong_together, status=file_systems.status),
            may_be_video=may_be_video,
            file_systems=file_systems,
        )

    def __iter__(self) -> Iterator[Discovered]:
        sizes = sizes_for_every_share(self._destination, self._options, self._file_systems)
        loose = (Discovered((self._scope.spelling.of_file(file),)) for file in self._scan)
        for each in self._with_listings() if self._catalogues else loose:
            is_shared = any(file.size in sizes for file in each.files)
            if (is_shared or self._options.in_share(_name(each))) and not self._is_being_written(each):
                yield each

    @property
    def failures(self) -> list[Failure]:
        return self._destination.catalogues.failures + self._scan.failures + self._row_problems

    @property
    def skipped(self) -> list[Skipped]:
        return list(unique_everseen(self._scan.skipped + self._removed_ids))

    def has_own_row(self, path: str, beside: Listing) -> bool:
        """Whether a catalogue such as this listing's has a row whose key is the path."""
        if beside.id is None:
            return path in self._keys_without_ids
        return any(catalogue.rows.has_id(path) for catalogue in self._catalogues)

    def loose(self, paths: set[str]) -> list[Discovered]:
        """Those of the paths that the scan found, with no listings."""
        return [Discovered((self._files[path],)) for path in sorted(paths & self._files.keys())]

    def again(self, listings: Iterable[Listing]) -> list[Discovered]:
        return [Discovered(tuple(map(self._files.__getitem__, each.paths)), each) for each in listings]

    def _with_listings(self) -> Iterator[Discovered]:
        found = {file.path: self._scope.spelling.of_file(file) for file in self._scan}
        self._files = {file.path: file for file in found.values()}
        unlisted = dict(self._files)
        for catalogue in self._catalogues:
            for each in self._listed(catalogue, found):
                for file in each.files:
                    unlisted.pop(file.path, None)
                yield each
        rowless = [path for path in unlisted if path not in self._scope.removed.files]
        if self._options.metadata is not None and rowless and len(self._files) > len(unlisted):
            log.warning(
                "Files that have no usable row in the catalogue: %d, such as %s.", len(rowless), rowless[0]
            )
        yield from (Discovered((file,)) for file in unlisted.values())

    def _listed(self, catalogue: OpenCatalogue, found: dict[str, SourceFile]) -> Iterator[Discovered]:
        if (folders := catalogue.folders) is not None:
            found = {
                path: file
                for path, file in found.items()
                if any(is_under(file.path, folder) for folder in folders)
            }
        if not found:
            return
        may_match_nothing = partial(self._may_match_nothing, catalogue)
        problems = self._row_problems if catalogue.sees_all_files else []
        for listing in catalogue.rows.match(found, problems, may_match_nothing):
            if listing.id in self._scope.removed.ids:
                self._removed_ids.append(Skipped(str(listing.id), rules.REMOVED))
                continue
            is_repeated = catalogue.is_unchanged and listing.id not in self._scope.ids_taken_back
            files = tuple(found[path] for path in listing.paths if self._may_list(found[path], is_repeated))
            listing = listing._replace(
                paths=tuple(file.path for file in files),
                is_complete=listing.is_complete and len(files) == len(listing.paths),
            )
            if listing.id is None and files:
                self._keys_without_ids.add(files[0].path)
            yield Discovered(files, listing, catalogue, is_repeated)

    def _may_match_nothing(self, catalogue: OpenCatalogue) -> bool:
        """A table of updates needs only ids. One that is remembered may be about other files than these."""
        if catalogue.is_remembered:
            return True
        repository = self._destination.repository
        batches = chunked(catalogue.rows.ids(), 1024)
        return repository is not None and any(assets_with_keys(repository.store, ids) for ids in batches)

    def _may_list(self, file: SourceFile, is_repeated: bool) -> bool:
        removed = self._scope.removed.files.get(file.path)
        return removed is None or (removed.may_be_listed and not is_repeated)

    def _is_being_written(self, discovered: Discovered) -> bool:
        # A copy may keep the original's mtime, but each write moves the ctime.
        ages = (time.time() - file.ctime_ns / 1e9 for file in discovered.files)
        is_too_new = any(abs(age) < self._options.quiet_seconds for age in ages)
        self.files_being_written += is_too_new
        return is_too_new


def _name(discovered: Discovered) -> str:
    return (
        discovered.listing.place if discovered.listing and not discovered.files else discovered.files[0].path
    )
