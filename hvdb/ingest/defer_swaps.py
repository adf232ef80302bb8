"""When to identify and commit what has been read.

Most files can be stored at once, so that a stopped ingest loses little. But where a picture may have changed
places with one that is yet to be read, nothing can be said until all have been. Those files are contested,
and are deferred to one last batch.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from hvdb.ingest.commit import Vectors, vectors_of
from hvdb.ingest.disk import State, is_as_it_was_read, state_of
from hvdb.ingest.places import Parts
from hvdb.ingest.plan import Plan
from hvdb.ingest.read_files import Reading
from hvdb.ingest.related_assets import RelatedAssets
from hvdb.ingest.report import Tally
from hvdb.ingest.runners import DoneJob
from hvdb.ingest.situation import Situation
from hvdb.ports import Store
from hvdb.schema.asset import Part
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Failure
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.tags import filled_names

_BATCH_JOBS = 256
_BATCH_SECONDS = 1.0

ReadAgain = Callable[[list[Part]], DoneJob]


class Batch(NamedTuple):
    jobs: Sequence[DoneJob]
    is_deferred: bool = False


class DeferredSwaps:
    """Stands between the reading of one plan and `identify`.

    Attributes:
        is_settled: False if files kept changing, so that some pictures' whereabouts are not known.
    """

    def __init__(
        self,
        store: Store,
        plan: Plan,
        file_systems: FileSystems,
        has_own_row: Callable[[str, Listing], bool],
        tally: Tally,
        *,
        rows_overrule: bool,
    ) -> None:
        self.is_settled = True
        self._store, self._plan, self._file_systems = store, plan, file_systems
        self._has_own_row, self._tally, self._rows_overrule = has_own_row, tally, rows_overrule
        self._bystanders = 0  # how many assets the last batch had to look at, beyond its own
        self._contested: list[DoneJob] = []
        self._unreadable: set[str] = set()

    def batches(self, done_jobs: Iterable[list[DoneJob]], read_again: ReadAgain) -> Iterator[Batch]:
        """Each must go through `ready_part` before the next is asked for. The deferred jobs come last."""
        waiting: list[DoneJob] = []
        written_at = time.monotonic()
        for jobs in done_jobs:
            waiting += jobs
            # A much-copied picture brings all its copies into each batch, so the batches grow with them.
            is_late = time.monotonic() - written_at > _BATCH_SECONDS and self._bystanders < _BATCH_JOBS
            if len(waiting) >= max(_BATCH_JOBS, self._bystanders) or (waiting and is_late):
                yield Batch(waiting)
                waiting, written_at = [], time.monotonic()
        if waiting:
            yield Batch(waiting)
        if self._contested:
            self._read_changed_twins(read_again)
            self._file_systems = FileSystems()  # a server's listings are from before the files were read
            self._file_systems.expect(files=_readings(self._contested))
            yield Batch(self._contested, is_deferred=True)

    def ready_part(self, batch: Batch) -> tuple[Situation, Vectors]:
        """What can be identified now, and its vectors. The caller holds the store until it has committed."""
        readings, listings = _readings(batch.jobs), _listings(batch.jobs)
        related = self._related(readings, listings)
        vacated, present = related.paths(State.VACATED), set()
        if batch.is_deferred:
            doubtful = self._doubtful(readings, related)
            readings = {path: each for path, each in readings.items() if path not in doubtful}
            listings = [listing for listing in listings if doubtful.isdisjoint(listing.paths)]
            vacated = (vacated | self._unreadable) - doubtful
            present = (related.paths(State.INTACT) | readings.keys()) - doubtful
        else:
            clear = self._defer_contested(batch.jobs, related)
            readings, listings = _readings(clear), _listings(clear)
        situation = Situation(
            related.assets,
            _parts(readings),
            vacated,
            present,
            listings,
            filled_names(self._store),
            self._has_own_row,
            self._rows_overrule,
        )
        return situation, vectors_of(readings.values())

    def _defer_contested(self, jobs: Sequence[DoneJob], related: RelatedAssets) -> list[DoneJob]:
        """Returns the others, on which nothing else in the plan bears."""
        self._bystanders = max(0, len(related.assets) - 2 * len(jobs))
        twin_states = cache(lambda hash: _twin_states(related, hash))
        clear: list[DoneJob] = []
        for done in jobs:
            (self._contested if self._is_contested(done, related, twin_states) else clear).append(done)
        return clear

    def _doubtful(self, readings: Mapping[str, Reading], related: RelatedAssets) -> set[str]:
        """The paths of which nothing can be said, as files have changed again. Those that were read fail."""
        # Files are read one by one. They show one moment only if none has changed since.
        restless = {
            path
            for path, each in readings.items()
            if not is_as_it_was_read(each.parts[0], self._file_systems)
        }
        restless |= related.paths(State.CHANGED) - self._unreadable
        doubtful = _entangled(restless, readings, related)
        for path in sorted(doubtful & readings.keys()):
            self._tally.fail(Failure(path, "files changed places during the ingest; run it again"))
        self.is_settled = not doubtful
        return doubtful

    def _is_contested(
        self, done: DoneJob, related: RelatedAssets, twin_states: Callable[[str | None], set[State]]
    ) -> bool:
        """A file can have a content only if it has its size, which the plan knows without reading."""
        for file in done.job.files:
            if file.path not in done.readings:
                continue
            new = done.readings[file.path].parts[0]
            holders = related.holders.get(file.path, [])
            overwritten = [old for old in holders if old.hash != new.hash]
            if overwritten:
                came_from_elsewhere = new.hash in related.twins
                old_may_be_elsewhere = any(self._others_of_size(old.size, file.size) for old in overwritten)
                if came_from_elsewhere or old_may_be_elsewhere or new.size != file.size:
                    return True
            elif not holders:
                states = twin_states(new.hash)
                has_rival = State.VACATED in states and self._others_of_size(new.size, file.size)
                if has_rival or State.CHANGED in states:
                    return True
        return self._drops_a_moving_picture(done.job.listing, related)

    def _drops_a_moving_picture(self, listing: Listing | None, related: RelatedAssets) -> bool:
        """Only once the picture has been followed can it be seen whether the row is older than the move."""
        if not listing or not listing.is_complete or not (own := related.by_key.get(listing.id or "")):
            return False
        return any(
            self._plan.files_of_size(part.size or 0)
            and state_of(part, self._file_systems) in (State.VACATED, State.CHANGED)
            for part in own.parts
            if part.path not in listing.paths
        )

    def _others_of_size(self, size: int | None, own_size: int) -> int:
        return 0 if size is None else self._plan.files_of_size(size) - (size == own_size)

    def _read_changed_twins(self, read_again: ReadAgain) -> None:
        """Any other changed file that held a contested picture is contested too."""
        newest = _readings(self._contested)
        seen = set(newest)
        while newest:
            related = self._related(newest, ())
            paths = related.paths(State.CHANGED) - seen
            if not paths:
                return
            twins = {part.path: part for parts in related.twins.values() for part in parts}
            done = read_again([twins[path] for path in paths])
            self._contested.append(done)
            newest = done.readings
            self._unreadable |= paths - newest.keys()
            seen |= paths | newest.keys()

    def _related(self, readings: Mapping[str, Reading], listings: Sequence[Listing]) -> RelatedAssets:
        return RelatedAssets(self._store, self._file_systems.renewed_locally(), _parts(readings), listings)


def _readings(batch: Iterable[DoneJob]) -> dict[str, Reading]:
    return {path: reading for done in batch for path, reading in done.readings.items()}


def _listings(batch: Iterable[DoneJob]) -> list[Listing]:
    return [done.job.listing for done in batch if done.job.listing]


def _parts(readings: Mapping[str, Reading]) -> dict[str, Parts]:
    return {path: reading.parts for path, reading in readings.items()}


def _twin_states(related: RelatedAssets, hash: str | None) -> set[State]:
    """A twin whose path is being read has no state yet, and may have changed."""
    return {
        State.VACATED if twin.displaced else related.states.get(str(twin.path), State.CHANGED)
        for twin in related.twins.get(hash, [])
        if twin.path
    }


def _entangled(paths: set[str], readings: Mapping[str, Reading], related: RelatedAssets) -> set[str]:
    """The paths, and all that are linked to them by a content that they have or had."""
    parts = [reading.parts[0] for reading in readings.values()]
    parts += [twin for twins in related.twins.values() for twin in twins]
    hashes_at, paths_with = defaultdict(set), defaultdict(set)
    for part in parts:
        hashes_at[part.path].add(part.hash)
        paths_with[part.hash].add(str(part.path))
    entangled, frontier = set(paths), list(paths)
    while frontier:
        for hash in hashes_at[frontier.pop()]:
            reached = paths_with.pop(hash, set()) - entangled
            entangled |= reached
            frontier += reached
    return entangled
