"""Finding exact and near duplicates: neighbours from the index, confirmed on their files."""

import os
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hvdb import progress
from hvdb.duplicates.candidates import LOOK_ALIKES, TOLERANCE, Candidates, Link
from hvdb.duplicates.confirming import File, FileReader, confirm
from hvdb.duplicates.withholding import facts_of, withheld_paths
from hvdb.errors import ImageError, InputError, Remedy
from hvdb.files import absolute
from hvdb.filters import Filter
from hvdb.parallel import in_parallel, usable_cores
from hvdb.schema.hit import Hit
from hvdb.schema.payload import OWN
from hvdb.storage.base import Repository

MAX_POINTS = 2_000_000
_ANSWERS_KEPT = 4
_MAX_THREADS = 8  # each holds two large pictures


@dataclass(frozen=True)
class DuplicateGroup:
    """Files that show one picture.

    Attributes:
        exact: Whether all are byte-identical. In a group that is not confirmed, whether they were when
            they were stored.
        members: One hit for each file, the best first. A score is the cosine to the first.
        confirmed: Whether every file was just read, and found to be a copy of the first.
        withheld: The paths of the files that may be the original, are the target of a stored link, or hold
            an id, a column, a date, a camera, a position, a rating, people or keywords that the first lacks.
    """

    exact: bool
    members: list[Hit]
    confirmed: bool = False
    withheld: list[str] = field(default_factory=list)

    @property
    def extras(self) -> list[str]:
        """The absolute paths of all but the best file and the withheld. Empty unless it is confirmed."""
        withheld = set(self.withheld)
        return [str(hit.path) for hit in self.members[1:] if self.confirmed and hit.path not in withheld]


class DuplicateFinder:
    """It remembers its last answers and what it read, and does again only what a change calls for."""

    def __init__(self) -> None:
        self._files = FileReader()
        self._answers: dict[Hashable, list[DuplicateGroup]] = {}
        self._lock = threading.Lock()  # a second caller is better off waiting for the first one's answer

    def find(
        self, repository: Repository, where: Filter, threshold: float | None, tolerance: float | None
    ) -> list[DuplicateGroup]:
        tolerance = TOLERANCE if tolerance is None else tolerance
        if not ((threshold is None or 0 < threshold <= 1) and tolerance >= 0):
            raise InputError("The threshold is a cosine above 0 and up to 1, and the tolerance is 0 or more.")
        if (count := repository.store.count(where)) > MAX_POINTS:
            raise InputError(
                f"There are {count:,} pictures, and the limit is {MAX_POINTS:,}.",
                Remedy("Narrow them with {}.", "--where", "where="),
            )
        if not count:
            return []
        with self._lock:
            candidates = Candidates(repository, where)
            question = candidates.digest, threshold, tolerance
            if question not in self._answers:
                if len(self._answers) == _ANSWERS_KEPT:
                    del self._answers[next(iter(self._answers))]
                repository.store.optimize(even_if_small=True)
                grouping = _Grouping(
                    repository, candidates, candidates.links(threshold, tolerance), self._files
                )
                groups = grouping.look_alikes() if tolerance >= LOOK_ALIKES else grouping.copies()
                groups.sort(key=lambda group: (-len(group.members), str(group.members[0].id)))
                self._answers[question] = groups
            return list(self._answers[question])


class _Grouping:
    """Turns the links between contents into groups of hits."""

    def __init__(
        self, repository: Repository, candidates: Candidates, links: Sequence[Link], files: FileReader
    ) -> None:
        self._repository, self._candidates, self._links, self._files = repository, candidates, links, files
        self._points, self._contents = candidates.points, candidates.contents
        self._components = self._connected(links)
        rows = [row for component in self._components for row in self._rows(component)]
        found = repository.hits(self._points[row].id for row in rows)
        # Another process may have removed some meanwhile.
        self._hits = {row: found[id] for row in rows if (id := self._points[row].id) in found}

    def look_alikes(self) -> list[DuplicateGroup]:
        return list(self._unconfirmed(map(self._rows, self._components)))

    def copies(self) -> list[DuplicateGroup]:
        """Confirmed groups of the files that can be read, and unconfirmed ones around points without."""
        clusters = self._confirm_files()
        read = {file.row for cluster in clusters for file in cluster}
        unread = self._hits.keys() - read
        # A file that hvdb once read, and now cannot, is no use to anyone as a duplicate.
        damaged = {
            row
            for content in self._contents
            for row in content.rows
            if content.has_files and row in unread and self._points[row].root
        }
        unchecked = {
            number
            for number, content in enumerate(self._contents)
            if any(row in unread and row not in damaged for row in content.rows)
        }
        extras = {file.row for cluster in clusters for file in cluster[1:]}  # their best stands for them
        loose_links = [link for link in self._links if unchecked.intersection(link)]
        loose_groups = (
            [row for row in self._rows(component) if row not in damaged and row not in extras]
            for component in self._connected(loose_links)
            if unchecked.intersection(component)
        )
        confirmed = [self._confirmed(cluster) for cluster in clusters if len(cluster) > 1]
        return [*confirmed, *self._unconfirmed(loose_groups)]

    def _confirm_files(self) -> list[list[File]]:
        neighbours = defaultdict(set)
        for first, second in self._links:
            neighbours[first].add(second)
            neighbours[second].add(first)

        def confirm_component(component: list[int]) -> list[list[File]]:
            return confirm(
                sorted(self._read(component), key=self._file_order), neighbours, self._files.verdicts
            )

        clusters = []
        with progress.task("Confirming", len(self._components)) as advance:
            for found in in_parallel(confirm_component, self._components, min(usable_cores(), _MAX_THREADS)):
                clusters += found
                advance(1)
        return clusters

    def _read(self, component: Sequence[int]) -> Iterator[File]:
        for content in component:
            for row in self._contents[content].rows if self._contents[content].has_files else ():
                if row not in self._hits:
                    continue
                path = absolute(str(self._points[row].path))
                try:
                    yield self._files.read(row, content, path)
                except ImageError as error:
                    progress.log.warning(f"{path} could not be compared: {error}")

    def _file_order(self, file: File) -> tuple[int | bool | str, ...]:
        """Smaller is better."""
        width, height = file.dimensions
        hit = self._hits[file.row]
        is_in_a_catalogue = hit.id != hit.path or len(hit.payload) > 1
        return (
            -width * height,
            -len(facts_of(file, hit)),
            -file.size,
            os.path.islink(file.path),
            not is_in_a_catalogue,
            file.mtime_ns,
            len(file.path),
            file.path,
        )

    def _stored_order(self, row: int) -> tuple[int, int, str]:
        own = self._hits[row].payload.get(OWN, {})
        return -own.get("width", 0) * own.get("height", 0), -own.get("size", 0), str(self._hits[row].id)

    def _confirmed(self, files: Sequence[File]) -> DuplicateGroup:
        hits = {file.row: _as_found(self._hits[file.row], file) for file in files}
        is_exact = len({file.hash for file in files}) == 1
        withheld = withheld_paths(self._repository, files, hits, self._files.verdicts)
        return DuplicateGroup(is_exact, self._scored(hits), confirmed=True, withheld=withheld)

    def _unconfirmed(self, groups: Iterable[list[int]]) -> Iterator[DuplicateGroup]:
        for group in groups:
            rows = sorted((row for row in group if row in self._hits), key=self._stored_order)
            if len(rows) > 1:
                hashes = {self._points[row].hash for row in rows}
                exact = len(hashes) == 1 and None not in hashes
                yield DuplicateGroup(exact, self._scored({row: self._hits[row] for row in rows}))

    def _scored(self, hits: Mapping[int, Hit]) -> list[Hit]:
        rows = list(hits)
        cosines = self._candidates.cosines(rows[:1], rows).clip(max=1).tolist()
        # Two videos are the same bytes, whichever frames stand for them.
        return [
            replace(hit, score=1.0 if self._points[row].is_video else cosine, time=None)
            for (row, hit), cosine in zip(hits.items(), cosines, strict=True)
        ]

    def _rows(self, component: Iterable[int]) -> list[int]:
        return [row for content in component for row in self._contents[content].rows]

    def _connected(self, links: Sequence[Link]) -> list[list[int]]:
        """The sets of contents that links join, if they hold more than one point."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        ends = tuple(np.array(links, int).reshape(-1, 2).T)
        graph = coo_array((np.ones(len(links)), ends), shape=(len(self._contents),) * 2)
        components = defaultdict(list)
        for content, label in enumerate(connected_components(graph, directed=False)[1].tolist()):
            components[label].append(content)
        return [component for component in components.values() if len(self._rows(component)) > 1]


def _as_found(hit: Hit, file: File) -> Hit:
    """The hit, with what its file is now."""
    width, height = file.dimensions
    own = hit.payload.get(OWN, {}) | {"width": width, "height": height, "size": file.size}
    return replace(hit, path=file.path, payload=hit.payload | {OWN: own})
