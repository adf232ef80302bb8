"""Comparing what is wanted with what is stored, without opening any file."""

import json
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np

from hvdb.arrays import Array
from hvdb.ingest.places import is_named, is_unwritten, paths_of
from hvdb.ingest.survey import Wanted
from hvdb.ports import Store
from hvdb.repository.assets import assets_at_paths, assets_with_keys
from hvdb.schema.asset import Asset
from hvdb.schema.columns import merge_columns, same_values
from hvdb.schema.listing import Listing
from hvdb.sources.folders import is_under
from hvdb.sources.volumes import SourceFile


class Job(NamedTuple):
    """Files to read, and the listing that they belong to. One whose columns alone changed has no files."""

    files: tuple[SourceFile, ...]
    listing: Listing | None


class Stored(NamedTuple):
    """The stored assets that a batch of wanted files may be."""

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


@contextmanager
def new_plan() -> Iterator[Plan]:
    with tempfile.TemporaryFile("w+") as spool:
        yield Plan(spool)


def look_up(store: Store, batch: Sequence[Wanted]) -> Stored:
    """By key first, which is much quicker, and by path for the rest."""
    keys = list(map(_key, batch))
    by_key = assets_with_keys(store, keys)
    others = [key for key, each in zip(keys, batch, strict=True) if key not in by_key and not _id(each)]
    by_path = defaultdict(list)
    for asset in assets_at_paths(store, others).values():
        for path in paths_of(asset.parts):
            by_path[path].append(asset)
    return Stored(by_key, by_path)


@dataclass(frozen=True)
class Planner:
    roots: Sequence[str]
    is_listed: Callable[[str], bool]
    reread: bool = False

    def compare(self, wanted: Wanted, stored: Stored) -> tuple[list[Asset], Job | None]:
        """The assets that it is stored as, and the job that would bring them up to date, if any."""
        assets, listing = self._assets(wanted, stored), wanted.listing
        if not assets:
            return assets, Job(*wanted)
        stale = tuple(file for file in wanted.files if self.reread or not _are_current(assets, file))
        if listing is None:
            return assets, Job(stale, None) if stale else None
        is_current = all(same_values(merge_columns(a.columns, listing.columns), a.columns) for a in assets)
        if own := stored.by_key.get(_key(wanted)):
            listing = self._with_files_out_of_sight(listing, own)
            has_displaced = any(part.displaced for part in own.parts)
            is_current = is_current and paths_of(own.parts) == list(listing.paths) and not has_displaced
        return assets, None if is_current and not stale else Job(stale, listing)

    def _assets(self, wanted: Wanted, stored: Stored) -> list[Asset]:
        if own := stored.by_key.get(_key(wanted)):
            return [own]
        holders = [] if _id(wanted) else stored.by_path.get(wanted.files[0].path, [])
        if wanted.listing:  # a row with no id describes the asset that an earlier catalogue named
            return [asset for asset in holders if is_named(asset) and not self.is_listed(asset.key)]
        return holders

    def _with_files_out_of_sight(self, listing: Listing, asset: Asset) -> Listing:
        """Ingesting one folder must not cost a product its photos in another."""
        if listing.is_complete:
            return listing
        kept = [
            path
            for path in paths_of(asset.parts)
            if path in listing.paths or not any(is_under(path, root) for root in self.roots)
        ]
        if set(kept) <= set(listing.paths):
            return listing
        return listing._replace(paths=tuple(dict.fromkeys([*kept, *listing.paths])))


def _id(wanted: Wanted) -> str | None:
    return wanted.listing.id if wanted.listing else None


def _key(wanted: Wanted) -> str:
    return _id(wanted) or wanted.files[0].path


def _are_current(assets: list[Asset], file: SourceFile) -> bool:
    for asset in assets:
        parts = [part for part in asset.parts if part.path == file.path and not part.displaced]
        if not parts or asset.missing_parts:
            return False
        for part in parts:
            if not is_unwritten(part, file) or part.sidecar_stamp != file.sidecar_stamp or part.replaces:
                return False
    return True
