"""Comparing what is discovered with what is stored, without opening any file."""

import json
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np
from more_itertools import chunked

from hvdb import progress
from hvdb.arrays import Array
from hvdb.ingest.catalogues import OpenCatalogue
from hvdb.ingest.destination import Destination
from hvdb.ingest.discover import Discovered
from hvdb.ingest.options import is_most
from hvdb.ingest.places import is_about, is_named, is_unwritten, paths_of
from hvdb.ingest.report import Tally
from hvdb.ports import Store
from hvdb.schema.asset import READER_VERSION, Asset, Part
from hvdb.schema.columns import merge_columns, same_values
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Skipped
from hvdb.sources import rules
from hvdb.sources.volumes import SourceFile
from hvdb.storage.assets import assets_at_paths, assets_with_keys, under


class Job(NamedTuple):
    """Files to read, and the listing that they belong to. One whose columns alone changed has no files."""

    files: tuple[SourceFile, ...]
    listing: Listing | None


class Comparison(NamedTuple):
    assets: list[Asset]  # that a file or a row is stored as
    job: Job | None  # that would bring them up to date
    is_news: bool = True  # False if the job only brings hvdb's own notes up to date


class _Stored(NamedTuple):
    """The stored assets that a batch of discovered files may be."""

    by_key: Mapping[str, Asset]
    by_path: dict[str, list[Asset]]

    def holders(self, path: str, likely: Asset | None) -> list[Asset]:
        """Some of the assets that have the file, if any has."""
        return [likely] if likely and path in paths_of(likely.parts) else self.by_path.get(path, [])


class Plan:
    """The jobs wait in a temporary file, so that memory barely grows with their number."""

    def __init__(self, spool: IO[str]) -> None:
        self._spool = spool
        self._job_count = 0
        self._sizes = array("q")

    def __len__(self) -> int:
        return self._job_count

    def __iter__(self) -> Iterator[Job]:
        self._spool.seek(0)
        for files, listing in map(json.loads, self._spool):
            yield Job(tuple(SourceFile(*file) for file in files), listing and Listing(*listing))

    @property
    def file_count(self) -> int:
        return len(self._sizes)

    def add(self, job: Job) -> None:
        self._spool.write(json.dumps(job) + "\n")
        self._job_count += 1
        self._sizes.extend(file.size for file in job.files)

    def files_of_size(self, size: int) -> int:
        """How many of the files could have a content of this size. For when the plan is complete."""
        first, end = np.searchsorted(self._sorted_sizes, [size, size + 1])
        return int(end - first)

    @cached_property
    def _sorted_sizes(self) -> Array:
        return np.sort(self._sizes)


class Planner:
    """The tally gets the files and rows that are left out."""

    def __init__(self, destination: Destination, tally: Tally, *, reread: bool) -> None:
        self._destination, self._tally, self._reread = destination, tally, reread
        self._ids_with_jobs: set[str | None] = set()  # what is stored of them will not hold for a later row

    @contextmanager
    def plan(self, discovered: Iterable[Discovered]) -> Iterator[Plan]:
        """The jobs that would bring the collection up to date. The tally counts the assets that need none."""
        with tempfile.TemporaryFile("w+") as spool:
            plan = Plan(spool)
            for assets, job, _ in self.compare(discovered):
                if job:
                    plan.add(job)
                else:
                    for asset in assets:
                        self._tally.count(asset, "unchanged")
            yield plan

    def compare(self, discovered: Iterable[Discovered]) -> Iterator[Comparison]:
        repository = self._destination.repository
        self._ids_with_jobs.clear()
        with progress.task("Looking for changes") as advance:
            for batch in chunked(discovered, 1024):
                stored = _look_up(repository.store, batch) if repository else _Stored({}, {})
                for each in batch:
                    yield from self._comparisons(each, stored)
                advance(len(batch))

    def _comparisons(self, discovered: Discovered, stored: _Stored) -> Iterator[Comparison]:
        files, listing, catalogue, is_repeated = discovered
        own = stored.by_key.get(_key(discovered))
        if listing and not files and not own and listing.id not in self._ids_with_jobs:
            if catalogue and catalogue.sees_all_files:
                self._tally.skip([Skipped(listing.place, rules.NO_PICTURE)])
        elif listing and not (is_repeated and self._is_stored(files, own, listing, stored)):
            if catalogue and listing.id is not None:
                owner, stamp = self._owner(catalogue, own, listing), catalogue.stamp_of(listing)
                listing = listing._replace(catalogue=owner, row_stamp=stamp)
                if own and catalogue.is_remembered and stamp in own.parts[0].row_stamps:
                    listing = listing._replace(columns={})  # they would undo what others have said since
            if catalogue:
                listing = listing._replace(
                    columns=self._destination.catalogues.columns_to_apply(catalogue, listing)
                )
            if is_repeated and own:
                listing = listing._replace(columns={}, is_complete=False)
            yield self._compare_row(files, listing, own, stored)
        else:
            for file in files:
                if holders := stored.holders(file.path, own):
                    is_stale = self._reread or not _are_current(holders, file)
                    yield Comparison(holders, Job((file,), None) if is_stale else None)
                elif self._destination.scope.is_still_removed(file):
                    self._tally.skip([Skipped(file.path, rules.REMOVED)])
                else:
                    yield Comparison([], Job((file,), None))

    def _is_stored(
        self, files: Sequence[SourceFile], own: Asset | None, listing: Listing, stored: _Stored
    ) -> bool:
        is_on_its_way = not own and listing.id in self._ids_with_jobs
        return not is_on_its_way and all(stored.holders(file.path, own) for file in files)

    def _compare_row(
        self, files: tuple[SourceFile, ...], listing: Listing, own: Asset | None, stored: _Stored
    ) -> Comparison:
        holders = stored.holders(files[0].path, own) if files else []
        assets = [own] if own else holders if listing.id is None else []
        stale = tuple(file for file in files if self._reread or not assets or not _are_current(assets, file))
        described = [each for each in assets if own or is_about(listing, each.key, each.columns)]
        is_same = (
            bool(assets)
            and all(same_values(merge_columns(a.columns, listing.columns), a.columns) for a in described)
            and (not own or _has_the_files(own, listing))
        )
        if is_same and not stale and listing.id not in self._ids_with_jobs:
            is_noted = not own or all(_is_noted(part, listing) for part in own.parts)
            return Comparison(assets, None if is_noted else Job((), listing), is_news=False)
        if listing.id is not None and len(self._destination.catalogues.open) > 1:
            self._ids_with_jobs.add(listing.id)
        to_be_named = [each for each in holders if not is_named(each)]
        return Comparison(assets or to_be_named, Job(stale, listing))

    def _owner(self, catalogue: OpenCatalogue, own: Asset | None, listing: Listing) -> str | None:
        """An id stays with the catalogue that brought it. If that is gone, one of most assets takes it on."""
        if not own:
            return catalogue.mark
        owner = own.parts[0].catalogue
        if owner in self._destination.catalogues.marks_in_use or not (listing.paths and catalogue.mark):
            return owner
        return catalogue.mark if is_most(len(catalogue.rows), self._asset_count) else owner

    @cached_property
    def _asset_count(self) -> int:
        repository, scope = self._destination.repository, self._destination.scope
        assert repository
        if not scope.sources.keys() >= set(scope.roots):  # a few named files say nothing of a table's size
            return repository.count_assets()
        return sum(repository.count_assets(under(root)) for root in scope.roots)


def _look_up(store: Store, batch: Sequence[Discovered]) -> _Stored:
    """By key first, which is much quicker, and by path for the rest."""
    by_key = assets_with_keys(store, filter(None, map(_key, batch)))
    stored = _Stored(by_key, defaultdict(list))
    others = {
        file.path
        for each in batch
        for file in each.files
        if not stored.holders(file.path, by_key.get(_key(each)))
    }
    for asset in assets_at_paths(store, others).values():
        for path in others.intersection(paths_of(asset.parts)):
            stored.by_path[path].append(asset)
    return stored


def _key(discovered: Discovered) -> str:
    id = discovered.listing.id if discovered.listing else None
    return id or (discovered.files[0].path if discovered.files else "")


def _has_the_files(asset: Asset, listing: Listing) -> bool:
    paths = paths_of(asset.parts)
    if not listing.is_complete:
        return set(paths) >= set(listing.paths)
    return paths == list(listing.paths) and not any(part.displaced for part in asset.parts)


def _is_noted(part: Part, listing: Listing) -> bool:
    """Whether the part knows its catalogue and this row, and that the catalogue has its present name."""
    knows_the_row = part.catalogue == listing.catalogue and listing.row_stamp in (None, *part.row_stamps)
    return knows_the_row and not (part.former_paths and listing.is_complete)


def _are_current(assets: list[Asset], file: SourceFile) -> bool:
    for asset in assets:
        parts = [part for part in asset.parts if part.path == file.path and not part.displaced]
        if not parts or asset.missing_parts:
            return False
        for part in parts:
            if part.reader_version < READER_VERSION or not part.inode:  # it may lack facts of its file
                return False
            if not is_unwritten(part, file) or part.sidecar_stamp != file.sidecar_stamp:
                return False
    return True
