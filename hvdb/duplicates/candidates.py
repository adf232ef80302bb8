"""Which files may be duplicates, judged by what is stored. No file is opened here."""

import os
import stat
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash
from more_itertools import chunked

from hvdb import progress
from hvdb.arrays import Array, unit
from hvdb.files import is_url
from hvdb.filters import Filter
from hvdb.media.sketch import SKETCH_VALUES, sketch_values
from hvdb.ports import Payload, PointId
from hvdb.schema.payload import OWN
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.base import Repository

# The less there is to check a pair with, the more its cosine must say.
THRESHOLD_WITH_FILES = 0.5
THRESHOLD_WITH_SKETCHES = 0.7
THRESHOLD_WITHOUT_PIXELS = 0.97
TOLERANCE = 2.5
LOOK_ALIKES = 255  # the tolerance at which any sketches pass, and no files are compared

_NEIGHBOURS = 8  # a larger group is joined link by link
_WIDER_NEIGHBOURS = (64, 512)  # for a picture whose nearest points are all itself, frames or files now gone
_BREADTH = 32  # a duplicate is the easiest kind of neighbour to find
_NO_SKETCH = np.full(SKETCH_VALUES, np.nan)

Link = tuple[int, int]


class Point(NamedTuple):
    id: PointId
    path: str | None
    hash: str | None  # of the file, or of a vector that came without one
    root: str | None  # set if hvdb itself read the file
    is_video: bool
    is_left_out: bool  # it is displaced, or only a square of a picture
    file: Hashable | None = None  # as `file_identity` gives it


@dataclass
class Content:
    """What was stored as the same bytes: one point for each file, or points that have no file at hand."""

    rows: list[int]
    has_files: bool


class Candidates:
    """The points that pass a filter, gathered by content.

    Attributes:
        points: Every point, by its row.
        contents: Without files that are gone, and with each file under one of its names.
        digest: Changes when one of the points or their files does.
    """

    def __init__(self, repository: Repository, where: Filter) -> None:
        self._repository, self._where = repository, where
        self.points: list[Point] = []
        vectors, sketches, digest = [], [], xxhash.xxh3_128()
        for ids, payloads, embeddings in repository.stream(where, payload=True):
            self.points += map(self._point, ids, payloads)
            vectors.append(embeddings.astype(np.float16))
            sketches.append(np.array([_sketch(payload) for payload in payloads], np.float16))
            digest.update(ascii((ids, payloads)).encode() + vectors[-1].tobytes())
        self._vectors, self._sketches = np.concatenate(vectors), np.concatenate(sketches)
        self.contents: list[Content] = []
        self._content_of: dict[PointId, int] = {}  # has no frames: a video matches only by its bytes
        view = FileSystems()
        view.expect(files=(point.path for point in self.points if point.path))
        for row, point in enumerate(self.points):
            self.points[row] = point._replace(file=file_identity(point.path, view) if point.path else None)
            digest.update(ascii(self.points[row]).encode())
        self._gather(view)
        self.digest = digest.digest(), len(self.contents)  # an unplugged drive counts too

    def cosines(self, first: Sequence[int], second: Sequence[int]) -> Array:
        """Between the points in these rows, pair by pair."""
        one, other = (unit(self._vectors[list(rows)].astype(np.float32)) for rows in (first, second))
        cosines: Array = (one * other).sum(axis=1)
        return cosines

    def links(self, threshold: float | None, tolerance: float) -> list[Link]:
        """The pairs of contents that are near in the index and alike in their sketches."""
        photos = sorted(set(self._content_of.values()))
        links: list[Link] = []
        with progress.task("Comparing", len(photos)) as advance:
            for batch in chunked(photos, 256):
                if pairs := list(self._neighbours(batch)):
                    links += self._alike(pairs, threshold, tolerance)
                advance(len(batch))
        return links

    def _point(self, id: PointId, payload: Payload) -> Point:
        hit = self._repository.to_hit(id, payload)
        own = hit.payload.get(OWN, {})
        is_video = own.get("kind") == "video"
        is_left_out = bool(own.get("displaced") or hit.region)
        return Point(id, hit.path, own.get("hash"), own.get("root"), is_video, is_left_out)

    def _gather(self, view: FileSystems) -> None:
        by_key: dict[Hashable, int] = {}
        for rows, has_file in _one_for_each_file(self.points, view):
            point = self.points[rows[0]]
            # A vector's hash says nothing of the file that its row names.
            is_hash_telling = point.hash and (point.root or not has_file)
            key = (point.hash, has_file) if is_hash_telling else rows[0]
            number = by_key.setdefault(key, len(self.contents))
            if number == len(self.contents):
                self.contents.append(Content([], has_file))
            self.contents[number].rows.append(rows[0])
            if not point.is_video:
                self._content_of |= {self.points[row].id: number for row in rows}

    def _neighbours(self, contents: list[int]) -> Iterator[Link]:
        for count in (_NEIGHBOURS, *_WIDER_NEIGHBOURS):
            queries = self._vectors[self._first_rows(contents)].astype(np.float32)
            found = self._repository.store.search(
                self._repository.record.vector,
                queries,
                count + 1,
                self._where,
                with_vector=False,
                breadth=max(_BREADTH, count),
            )
            crowded = []
            for content, near in zip(contents, found, strict=True):
                others = {self._content_of.get(id, content) for id in near.ids} - {content}
                yield from ((content, other) for other in others)
                if not others and len(near.ids) > count:
                    crowded.append(content)
            if not crowded:
                return
            contents = crowded

    def _alike(self, pairs: list[Link], threshold: float | None, tolerance: float) -> list[Link]:
        first, second = (self._first_rows(side) for side in zip(*pairs, strict=True))
        sketch_differences = self._sketches[first].astype(np.float32) - self._sketches[second]
        distances = np.sqrt(np.square(sketch_differences).mean(axis=1))  # NaN where a sketch is missing
        have_files = np.array([all(self.contents[end].has_files for end in pair) for pair in pairs])
        least_cosine = threshold or np.select(
            [np.isnan(distances), have_files & (tolerance < LOOK_ALIKES)],
            [THRESHOLD_WITHOUT_PIXELS, THRESHOLD_WITH_FILES],
            THRESHOLD_WITH_SKETCHES,
        )
        is_alike = (self.cosines(first, second) >= least_cosine - 1e-6) & ~(distances > tolerance)
        return [pairs[place] for place in np.flatnonzero(is_alike)]

    def _first_rows(self, contents: Sequence[int]) -> list[int]:
        return [self.contents[content].rows[0] for content in contents]


def _sketch(payload: Payload) -> Array:
    stored = payload.get(OWN, {}).get("sketch")
    return sketch_values(stored) if stored else _NO_SKETCH


def _one_for_each_file(points: Sequence[Point], view: FileSystems) -> Iterator[tuple[list[int], bool]]:
    """The rows that share a file, its plainest name first, and whether the file is at hand."""
    present: dict[Hashable, list[int]] = defaultdict(list)
    absent: dict[str | None, list[int]] = defaultdict(list)
    for row, point in enumerate(points):
        if point.is_left_out:
            continue
        if point.file:
            present[point.file].append(row)
        elif point.root:
            absent[point.path].append(row)
        else:
            yield [row], False
    for rows in present.values():
        if len(rows) > 1:
            rows.sort(key=lambda row: (os.path.islink(str(points[row].path)), points[row].path))
        yield rows, True

    # With no file at hand, the drive is unplugged or the collection is seen from another machine.
    left_out = 0
    for rows in absent.values():
        if not present and view.why_unplugged(str(points[rows[0]].root)):
            yield rows, False
        else:
            left_out += 1
    if left_out:
        progress.log.warning(f"Files that are gone or out of reach were left out: {left_out:,}.")


def file_identity(path: str, view: FileSystems | None = None) -> Hashable | None:
    """What all names of one file share. None if there is no file, or for a URL with no view to ask."""
    try:
        if view and is_url(path):
            return path.partition("://")[2], view.status(path)  # s3:// and s3a:// name one file
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    # Not by the device: one share that is mounted twice has two. Some network drives give no inodes.
    return status.st_ino or os.path.realpath(path).casefold(), status.st_size, status.st_ctime_ns
