"""What an ingest did."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal, get_args

from msgspec.structs import replace

from hvdb.ingest.commit import is_change
from hvdb.ingest.drafts import Change
from hvdb.ingest.places import paths_of
from hvdb.ingest.situation import Situation
from hvdb.progress import log
from hvdb.schema.asset import Asset
from hvdb.schema.problems import Failure, Skipped
from hvdb.sources.rules import NO_PICTURE

Outcome = Literal["unchanged", "updated", "moved", "added"]  # for one asset, a later one outweighs

_LOGGED_OF_A_KIND = 5
_MAX_LISTED_ROWS = 100_000  # of those with no picture
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\S*[/\\.]\w\S*|\d+""")


@dataclass(frozen=True)
class Planned:
    """A file or a row that a dry run found to differ from what is stored.

    Attributes:
        path: The file, or the id of an asset whose row has changed or was dropped.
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
        skipped: How many files, folders and rows were left out on purpose, for each reason.
        skipped_paths: Each of those, with its reason. Of rows with no picture, the first 100,000.
        planned: In a dry run, what would be read, changed or pruned.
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

    def __init__(self, logged_before: Iterable[Failure] = (), *, has_rows: bool = False) -> None:
        self._logged_before, self._has_rows = set(logged_before), has_rows
        self._skipped: Counter[str] = Counter()
        self.report = IngestReport()
        self._outcomes: dict[str, Outcome] = {}
        self._failed: set[Failure] = set()
        self._failures_by_kind: Counter[str] = Counter()
        self._example_by_kind: dict[str, str] = {}
        self._displaced: list[str] = []

    def count(self, asset: Asset, outcome: Outcome) -> None:
        if self._has_rows or len(asset.parts) > 1 or asset.key != asset.parts[0].path:  # others come up once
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
        listed_keys = {listing.id or listing.paths[0] for listing in situation.listings}
        for change in changes:
            after = change.after
            was_asked_for = after is not None and (
                after.key in listed_keys or any(path in situation.read for path in paths_of(after.parts))
            )
            self.count_change(change, was_asked_for=was_asked_for)

    def count_planned(self, assets: Sequence[Asset], names: Sequence[str]) -> None:
        """For a dry run: the assets that a file or a row is stored as, and the files or ids that differ."""
        self.report.added += not assets
        for asset in assets:
            self.count(asset, "updated" if names else "unchanged")
        self.report.planned += [Planned(name, "changed" if assets else "new") for name in names]

    def count_removals(self, keys: Set[str]) -> None:
        self.report.removed += len(keys)
        for key in keys & self._outcomes.keys():
            self._add(self._outcomes.pop(key), -1)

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

    def skip(self, skipped: Iterable[Skipped]) -> None:
        for each in skipped:
            self._skipped[each.reason] += 1
            if each.reason != NO_PICTURE or self._skipped[NO_PICTURE] <= _MAX_LISTED_ROWS:
                self.report.skipped_paths.append(each)

    def sum_up(self) -> IngestReport:
        self.report.skipped = dict(self._skipped.most_common())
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
        return self.report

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
    of_the_file = ["root", "mtime_ns", "inode", "ctime_ns", "etag", "sidecar_stamp", "reader_version"]
    blank = dict.fromkeys([*of_the_file, "catalogue", "row_stamps", "former_paths"])
    return replace(asset, parts=tuple(replace(part, **blank) for part in asset.parts))


def _displaced_count(asset: Asset) -> int:
    return sum(part.displaced for part in asset.parts)
