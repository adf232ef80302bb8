"""When to identify and commit what has been read.

Most files can be stored at once, so that a stopped ingest loses little. But where a picture may have changed
places with one that is yet to be read, nothing can be said until all have been. Those files are contested,
and are settled together at the end.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from hvdb.ingest.commit import commit, vectors_of
from hvdb.ingest.disk import State, is_as_it_was_read
from hvdb.ingest.embed import Reading
from hvdb.ingest.identify import Situation, identify
from hvdb.ingest.places import Parts, paths_of
from hvdb.ingest.plan import Job, Plan
from hvdb.ingest.report import Tally
from hvdb.ingest.surroundings import Surroundings
from hvdb.repository.own import OwnRepository
from hvdb.repository.tags import filled_names
from hvdb.schema.asset import Part
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Failure
from hvdb.sources.file_systems import FileSystems

ReadAgain = Callable[[list[Part]], dict[str, Reading]]


class DoneJob(NamedTuple):
    job: Job
    readings: dict[str, Reading]  # of the files that could be read

    @classmethod
    def of(cls, job: Job, readings: Mapping[str, Reading]) -> "DoneJob":
        return cls(job, {file.path: readings[file.path] for file in job.files if file.path in readings})


class Settler:
    """Takes the jobs of one plan as they are done.

    Attributes:
        bystanders: How many assets the last batch had to look at, beyond its own.
        released: The paths that a catalogue has taken from an asset.
        is_unsettled: Whether files kept changing, so that some pictures' whereabouts are not known.
    """

    def __init__(
        self,
        repository: OwnRepository,
        plan: Plan,
        file_systems: FileSystems,
        is_listed: Callable[[str], bool],
        tally: Tally,
    ) -> None:
        self.bystanders = 0
        self.released: set[str] = set()
        self.is_unsettled = False
        self._repository = repository
        self._plan = plan
        self._file_systems = file_systems
        self._is_listed = is_listed
        self._tally = tally
        self._contested: list[DoneJob] = []

    def add(self, batch: Sequence[DoneJob]) -> None:
        """Commit the jobs that nothing else in the plan bears on, and keep the rest for `finish`."""
        with self._repository.store.exclusive():
            around = self._surroundings(_readings(batch), _listings(batch))
            self.bystanders = max(0, len(around.assets) - 2 * len(batch))
            twin_states = cache(lambda hash: _twin_states(around, hash))
            clear: list[DoneJob] = []
            for done in batch:
                (self._contested if self._is_contested(done, around, twin_states) else clear).append(done)
            self._commit(around, _readings(clear), _listings(clear), around.paths(State.VACATED), set())

    def finish(self, read_again: ReadAgain) -> None:
        """Settle the contested jobs, after reading any other changed file that their pictures were in."""
        readings, listings = _readings(self._contested), _listings(self._contested)
        if not readings:
            return
        unreadable = self._read_changed_twins(readings, read_again)
        self._file_systems = FileSystems()  # a server's listings are from before the files were read
        self._file_systems.expect(files=readings)
        with self._repository.store.exclusive():
            around = self._surroundings(readings, listings)
            # Files are read one by one. They show one moment only if none has changed since.
            restless = {
                path
                for path, each in readings.items()
                if not is_as_it_was_read(each.parts[0], self._file_systems)
            }
            restless |= around.paths(State.CHANGED) - unreadable
            doubtful = _entangled(restless, readings, around)
            for path in sorted(doubtful & readings.keys()):
                self._tally.fail(Failure(path, "files changed places during the ingest; run it again"))
                del readings[path]
            self.is_unsettled = bool(doubtful)
            listings = [listing for listing in listings if doubtful.isdisjoint(listing.paths)]
            vacated = (around.paths(State.VACATED) | unreadable) - doubtful
            present = (around.paths(State.INTACT) | readings.keys()) - doubtful
            self._commit(around, readings, listings, vacated, present)

    def _is_contested(
        self, done: DoneJob, around: Surroundings, twin_states: Callable[[str | None], set[State]]
    ) -> bool:
        """A file can have a content only if it has its size, which the plan knows without reading."""
        for file in done.job.files:
            if file.path not in done.readings:
                continue
            new = done.readings[file.path].parts[0]
            holders = around.holders.get(file.path, [])
            overwritten = [old for old in holders if old.hash != new.hash]
            if overwritten:
                came_from_elsewhere = new.hash in around.twins
                old_may_be_elsewhere = any(self._others_of_size(old.size, file.size) for old in overwritten)
                if came_from_elsewhere or old_may_be_elsewhere or new.size != file.size:
                    return True
            elif not holders:
                states = twin_states(new.hash)
                has_rival = State.VACATED in states and self._others_of_size(new.size, file.size)
                if has_rival or State.CHANGED in states:
                    return True
        return False

    def _others_of_size(self, size: int | None, own_size: int) -> int:
        return 0 if size is None else self._plan.files_of_size(size) - (size == own_size)

    def _read_changed_twins(self, readings: dict[str, Reading], read_again: ReadAgain) -> set[str]:
        """Add them to `readings`, and return the paths of those that cannot be read."""
        unreadable: set[str] = set()
        newest = dict(readings)
        while newest:
            around = self._surroundings(newest, ())
            paths = around.paths(State.CHANGED) - readings.keys() - unreadable
            twins = {part.path: part for parts in around.twins.values() for part in parts}
            newest = read_again([twins[path] for path in paths]) if paths else {}
            readings |= newest
            unreadable |= paths - newest.keys()
        return unreadable

    def _surroundings(self, readings: Mapping[str, Reading], listings: Sequence[Listing]) -> Surroundings:
        return Surroundings(
            self._repository.store, self._file_systems.renewed_locally(), _parts(readings), listings
        )

    def _commit(
        self,
        around: Surroundings,
        readings: Mapping[str, Reading],
        listings: Sequence[Listing],
        vacated: set[str],
        present: set[str],
    ) -> None:
        situation = Situation(
            around.assets,
            _parts(readings),
            vacated,
            present,
            listings,
            self._is_listed,
            filled_names(self._repository.store),
        )
        changes = identify(situation)
        commit(self._repository, changes, vectors_of(readings.values()))
        if listings:
            self._tally.note_exchanges(changes)
        listed_keys = {listing.id or listing.paths[0] for listing in listings}
        for change in changes:
            before, after = (paths_of(asset.parts) if asset else [] for asset in change[:2])
            is_listed = change.after is not None and change.after.key in listed_keys
            self._tally.count_change(change, was_asked_for=is_listed or not readings.keys().isdisjoint(after))
            if listings:
                self.released.update(set(before) - set(after))


def _readings(batch: Iterable[DoneJob]) -> dict[str, Reading]:
    return {path: reading for done in batch for path, reading in done.readings.items()}


def _listings(batch: Iterable[DoneJob]) -> list[Listing]:
    return [done.job.listing for done in batch if done.job.listing]


def _parts(readings: Mapping[str, Reading]) -> dict[str, Parts]:
    return {path: reading.parts for path, reading in readings.items()}


def _twin_states(around: Surroundings, hash: str | None) -> set[State]:
    """A twin whose path is being read has no state yet, and may have changed."""
    return {
        State.VACATED if twin.displaced else around.states.get(str(twin.path), State.CHANGED)
        for twin in around.twins.get(hash, [])
        if twin.path
    }


def _entangled(paths: set[str], readings: Mapping[str, Reading], around: Surroundings) -> set[str]:
    """The paths, and all that are linked to them by a content that they have or had."""
    parts = [reading.parts[0] for reading in readings.values()]
    parts += [twin for twins in around.twins.values() for twin in twins]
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
