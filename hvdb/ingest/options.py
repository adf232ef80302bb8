"""How an ingest is to run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import xxhash

from hvdb.consent import Confirm
from hvdb.errors import InputError
from hvdb.files import StrPath, absolute, is_misplaced_url, is_url
from hvdb.ports import Layout, PrecisionChoice
from hvdb.schema.limits import MAX_PIXELS
from hvdb.schema.problems import Failure
from hvdb.sources.remote.reading import accept_named
from hvdb.sources.remote.urls import require_storable
from hvdb.storage.sources import Source

if TYPE_CHECKING:
    from hvdb.catalogue.catalogue import Metadata

Paths = StrPath | Iterable[StrPath]
MetadataSource: TypeAlias = (
    "Metadata | StrPath | Iterable[Mapping[str, object]] | Sequence[Metadata | StrPath]"
)


@dataclass(frozen=True)
class IngestOptions:
    """See `Collection.ingest`. The last three serve an ingest that nobody is watching."""

    metadata: MetadataSource | None = None
    prune: bool = False
    confirm: Confirm = False
    shard: tuple[int, int] = (1, 1)
    precision: PrecisionChoice | None = None
    max_pixels: int = MAX_PIXELS
    layout: Layout | None = None
    videos: bool | None = None
    reread: bool = False
    dry_run: bool = False
    ray: str | None = None
    spare_unplugged: bool = False  # pass over an unplugged drive, where otherwise it is an error
    quiet_seconds: float = 0  # leave a file for later if it was written this recently
    known_failures: Sequence[Failure] = ()  # are reported, and not logged again

    def __post_init__(self) -> None:
        if not 1 <= self.shard[0] <= self.shard[1]:
            raise InputError("A shard is I/N with 1 ≤ I ≤ N, such as 2/8.")

    def in_share(self, path: str) -> bool:
        number, count = self.shard
        if count == 1:
            return True
        return xxhash.xxh3_64_intdigest(path.encode(errors="surrogateescape")) % count == number - 1


class IngestKeywords(TypedDict, total=False):
    """The options as keyword arguments."""

    metadata: MetadataSource | None
    prune: bool
    confirm: Confirm
    shard: tuple[int, int]
    precision: PrecisionChoice | None
    max_pixels: int
    layout: Layout | None
    videos: bool | None
    reread: bool
    dry_run: bool
    ray: str | None


def is_most(count: int, total: int) -> bool:
    """Whether losing so many looks like an accident."""
    return 2 * count > total


def as_sources(paths: Iterable[Paths], exclude: Iterable[str]) -> list[Source]:
    patterns = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    groups = ([each] if isinstance(each, str | os.PathLike) else each for each in paths)
    return [Source(_accepted(path), patterns) for group in groups for path in group]


def _accepted(path: StrPath) -> str:
    if not is_url(path) and is_misplaced_url(path):
        raise InputError("A URL needs two slashes after its scheme. In Python, give it as a str.")
    path = absolute(path)
    if not is_url(path):
        return path
    require_storable(path)
    return accept_named(path)
