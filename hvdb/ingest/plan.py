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
from hvdb.ingest.destination import Destination
from hvdb.ingest.discover import Discovered, Discovery
from hvdb.ingest.places import is_named, is_unwritten, paths_of
from hvdb.ingest.report import Tally
from hvdb.ports import Store
from hvdb.schema.asset import Asset
from hvdb.schema.columns import merge_columns, same_values
from hvdb.schema.listing import Listing
from hvdb.sources.folders import is_under
from hvdb.sources.volumes import SourceFile
from hvdb.storage.assets import assets_at_paths, assets_with_keys


class Job(NamedTuple):
    """Files to read, and the listing that they belong to. One whose columns alone changed has no files."""

    files: tuple[SourceFile, ...]
    listing: Listing | None


class Comparison(NamedTuple):
    discovered: Discovered
    assets: list[Asset]  # that it is stored as
    job: Job | None  # that would bring them up to date


class _Stored(NamedTuple):
    """The stored assets that a batch of discovered files may be."""

    by_key: Mapping[str, Asset]
    by_path: Mapping[str, list[Asset]]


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
    def __init__(self, destination: Destination, discovery: Discovery, *, reread: bool) -> None:
        self._destination, self._discovery, self._reread = destination, discovery, reread

    @contextmanager
    def plan(self, discovered: Iterable[Discovered], unchanged: Tally | None) -> Iterator[Plan]:
        """The jobs that would bring the collection up to date. The tally counts the assets that need none."""
        with tempfile.TemporaryFile("w+") as spool:
            plan = Plan(spool)
            for _, assets, job in self.compare(discovered):
                if job:
                    plan.add(job)
                elif unchanged:
                    for asset in assets:
                        unchanged.count(asset, "unchanged")
            yield plan

    def compare(self, discovered: Iterable[Discovered]) -> Iterator[Comparison]:
        repository = self._destination.repository
        with progress.task("Looking for changes") as advance:
            for batch in chunked(discovered, 1024):
                stored = _look_up(repository.store, batch) if repository else _Stored({}, {})
                for each in batch:
                    assets = self._assets(each, stored)
                    yield Comparison(each, assets, self._job(each, assets, stored))
                advance(len(batch))

    def _job(self, discovered: Discovered, assets: list[Asset], stored: _Stored) -> Job | None:
        listing = discovered.listing
        if not assets:
            return Job(*discovered)
        stale = tuple(file for file in discovered.files if self._reread or not _are_current(assets, file))
        if listing is None:
            return Job(stale, None) if stale else None
        is_current = all(same_values(merge_columns(a.columns, listing.columns), a.columns) for a in assets)
        if own := stored.by_key.get(_key(discovered)):
            listing = self._with_files_out_of_sight(listing, own)
            has_displaced = any(part.displaced for part in own.parts)
            is_current = is_current and paths_of(own.parts) == list(listing.paths) and not has_displaced
        return None if is_current and not stale else Job(stale, listing)

    def _assets(self, discovered: Discovered, stored: _Stored) -> list[Asset]:
        if own := stored.by_key.get(_key(discovered)):
            return [own]
        holders = [] if _id(discovered) else stored.by_path.get(discovered.files[0].path, [])
        if discovered.listing:  # a row with no id describes the asset that an earlier catalogue named
            return [
                asset for asset in holders if is_named(asset) and not self._discovery.is_listed(asset.key)
            ]
        return holders

    def _with_files_out_of_sight(self, listing: Listing, asset: Asset) -> Listing:
        """Ingesting one folder must not cost a product its photos in another."""
        if listing.is_complete:
            return listing
        kept = [
            path
            for path in paths_of(asset.parts)
            if path in listing.paths or not any(is_under(path, root) for root in self._discovery.roots)
        ]
        if set(kept) <= set(listing.paths):
            return listing
        return listing._replace(paths=tuple(dict.fromkeys([*kept, *listing.paths])))


def _look_up(store: Store, batch: Sequence[Discovered]) -> _Stored:
    """By key first, which is much quicker, and by path for the rest."""
    keys = list(map(_key, batch))
    by_key = assets_with_keys(store, keys)
    others = [key for key, each in zip(keys, batch, strict=True) if key not in by_key and not _id(each)]
    by_path = defaultdict(list)
    for asset in assets_at_paths(store, others).values():
        for path in paths_of(asset.parts):
            by_path[path].append(asset)
    return _Stored(by_key, by_path)


def _id(discovered: Discovered) -> str | None:
    return discovered.listing.id if discovered.listing else None


def _key(discovered: Discovered) -> str:
    return _id(discovered) or discovered.files[0].path


def _are_current(assets: list[Asset], file: SourceFile) -> bool:
    """A part without an inode may lack facts of its file too."""
    for asset in assets:
        parts = [part for part in asset.parts if part.path == file.path and not part.displaced]
        if not parts or asset.missing_parts:
            return False
        for part in parts:
            if not part.inode or not is_unwritten(part, file) or part.sidecar_stamp != file.sidecar_stamp:
                return False
    return True
