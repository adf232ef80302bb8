"""What an ingest did."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from msgspec.structs import replace

from hvdb.ingest.commit import is_change
from hvdb.ingest.drafts import Change
from hvdb.ingest.identify import Situation
from hvdb.ingest.places import is_named, paths_of
from hvdb.progress import log
from hvdb.schema.asset import Asset
from hvdb.schema.problems import Failure, Skipped

Outcome = Literal["unchanged", "updated", "moved", "added"]  # for one asset, a later one outweighs

_LOGGED_OF_A_KIND = 5
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\S*[/\\.]\w\S*|\d+""")


@dataclass(frozen=True)
class Planned:
    """A file that a dry run found to differ from what is stored.

    Attributes:
        path: The file.
        state: "new", "changed", or "gone" for one that a prune would remove.
    """

    path: str
    state: Literal["new", "changed", "gone"]


@dataclass
class IngestReport:
    """What an ingest did, in assets. A dry run reads no file, so it counts a move as added and removed.

    Attributes:
        added: New to the collection.
        updated: With a new picture, new columns or new facts.
        moved: Found under another path.
        unchanged: As they were.
        removed: Pruned, or overwritten by another asset's file.
        failed: The files and rows that should have been used and could not be.
        skipped: How many files and folders were left out on purpose, for each reason.
        skipped_paths: Each of those, with its reason.
        planned: In a dry run, the files that would be read or pruned.
    """

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: list[Failure] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)
    skipped_paths: list[Skipped] = field(default_factory=list, repr=False)
    planned: list[Planned] = field(default_factory=list, repr=False)

    @property
    def usable(self) -> int:
        """How many of the assets that the ingest came upon are now stored."""
        return self.added + self.updated + self.moved + self.unchanged


class Tally:
    """Fills in a report. An asset counts once, however many of its files come up."""

    def __init__(self, logged_before: Iterable[Failure] = ()) -> None:
        self._logged_before = set(logged_before)
        self.report = IngestReport()
        self._outcomes: dict[str, Outcome] = {}
        self._failed: set[Failure] = set()
        self._failures_by_kind: Counter[str] = Counter()
        self._example_by_kind: dict[str, str] = {}
        self._displaced: list[str] = []
        self._exchanged: list[str] = []

    def count(self, asset: Asset, outcome: Outcome) -> None:
        if len(asset.parts) > 1 or asset.key != asset.parts[0].path:  # the others can come up only once
            earlier = self._outcomes.get(asset.key)
            if earlier:
                outcome = max(earlier, outcome, key=get_args(Outcome).index)
                self._add(earlier, -1)
            self._outcomes[asset.key] = outcome
        self._add(outcome, 1)

    def count_change(self, change: Change, *, was_asked_for: bool) -> None:
        before, after, is_merged = change
        if not after:
            self.report.removed += not is_merged
        elif before and _displaced_count(after) > _displaced_count(before):
            self._displaced.append(after.key)
        elif was_asked_for or is_change(change):
            self.count(after, _outcome(before, after))

    def count_changes(self, situation: Situation, changes: Sequence[Change]) -> None:
        """What `identify` made of a situation. An unchanged asset that was only looked at does not count."""
        if situation.listings:
            self._note_exchanges(changes)
        listed_keys = {listing.id or listing.paths[0] for listing in situation.listings}
        for change in changes:
            after = change.after
            was_asked_for = after is not None and (
                after.key in listed_keys or any(path in situation.read for path in paths_of(after.parts))
            )
            self.count_change(change, was_asked_for=was_asked_for)

    def count_planned(self, assets: Sequence[Asset], paths_to_read: Sequence[str]) -> None:
        """For a dry run: the assets that some files are stored as, and the files that would be read."""
        self.report.added += not assets
        for asset in assets:
            self.count(asset, "updated" if paths_to_read else "unchanged")
        self.report.planned += [Planned(path, "changed" if assets else "new") for path in paths_to_read]

    def count_planned_removals(self, paths: Sequence[str]) -> None:
        self.report.planned += [Planned(path, "gone") for path in paths]
        self.report.removed = len(paths)

    def fail(self, failure: Failure) -> None:
        """Only the first few of a kind are logged as they happen."""
        if failure in self._failed:
            return
        self._failed.add(failure)
        self.report.failed.append(failure)
        if failure in self._logged_before:
            return
        kind = _PARTICULARS.sub("", failure.reason)
        self._failures_by_kind[kind] += 1
        if self._failures_by_kind[kind] <= _LOGGED_OF_A_KIND:
            is_about_a_row = failure.reason.startswith(f"{os.path.basename(failure.path)}, ")
            log.warning(
                "Skipped %s", failure.reason if is_about_a_row else f"{failure.path}: {failure.reason}"
            )
        else:
            self._example_by_kind.setdefault(kind, failure.reason)

    def skip(self, skipped: Sequence[Skipped]) -> None:
        self.report.skipped_paths = list(skipped)
        self.report.skipped = dict(Counter(each.reason for each in skipped).most_common())

    def sum_up(self) -> IngestReport:
        for kind, example in self._example_by_kind.items():
            more = self._failures_by_kind[kind] - _LOGGED_OF_A_KIND
            log.warning("Skipped %s more like this: %s", f"{more:,}", example)
        if self._displaced:
            log.warning(
                "Assets whose files were overwritten by other stored pictures: %d, such as %s. "
                "They keep their ids and columns until their own pictures turn up, or are pruned.",
                len(self._displaced),
                self._displaced[0],
            )
        if self._exchanged:
            log.warning(
                "Ids to which the catalogue gives a picture that another id had: %d, such as %s. "
                "If files were renamed after the catalogue was written, correct it and ingest it again.",
                len(self._exchanged),
                self._exchanged[0],
            )
        return self.report

    def _note_exchanges(self, changes: Sequence[Change]) -> None:
        """An id that gets the picture which another gives up suggests a catalogue older than the files."""
        kept = [(before, after) for before, after, _ in changes if before and after and is_named(before)]
        given_up = {hash for before, after in kept for hash in _hashes(before) - _hashes(after)}
        self._exchanged += [
            after.key for before, after in kept if given_up & (_hashes(after) - _hashes(before))
        ]

    def _add(self, outcome: Outcome, number: int) -> None:
        setattr(self.report, outcome, getattr(self.report, outcome) + number)


def _outcome(before: Asset | None, after: Asset) -> Outcome:
    if not before:
        return "added"
    has_same_contents = [part.hash for part in before.parts] == [part.hash for part in after.parts]
    if has_same_contents and paths_of(before.parts) != paths_of(after.parts):
        return "moved"
    return "updated" if is_change(Change(_without_stamps(before), _without_stamps(after))) else "unchanged"


def _without_stamps(asset: Asset) -> Asset:
    blank = dict.fromkeys(["root", "mtime_ns", "inode", "ctime_ns", "etag", "sidecar_stamp"])
    return replace(asset, parts=tuple(replace(part, **blank) for part in asset.parts))


def _hashes(asset: Asset) -> set[str | None]:
    return {part.hash for part in asset.parts}


def _displaced_count(asset: Asset) -> int:
    return sum(part.displaced for part in asset.parts)
