"""Removing what is gone, excluded or no longer listed. An unplugged drive must never empty the index."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from more_itertools import chunked

from hvdb.consent import is_confirmed, refusal
from hvdb.errors import InputError
from hvdb.files import is_url
from hvdb.ingest.destination import Destination
from hvdb.ingest.options import IngestOptions, is_most
from hvdb.ingest.places import is_bare
from hvdb.ingest.removal import Removal
from hvdb.progress import log
from hvdb.schema.asset import READER_VERSION
from hvdb.schema.payload import StoredPart
from hvdb.schema.problems import Skipped
from hvdb.sources import rules
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.assets import stored_parts, under


class PrunePlan(NamedTuple):
    removal: Removal
    names: set[str]  # of the files and the ids that go
    keys: set[str]  # of the assets that go
    doubts: list[str]  # why it looks like an accident


class Pruning:
    """Begun before an ingest, to see the roots as they were, and run after it, when moves are known."""

    def __init__(self, destination: Destination, options: IngestOptions, file_systems: FileSystems) -> None:
        assert destination.repository
        self._repository, self._scope = destination.repository, destination.scope
        self._catalogues = {each.mark: each.rows for each in destination.catalogues.open if each.mark}
        self._options = options
        self._file_systems = file_systems
        self._seen_afterwards = FileSystems()
        self._confirmed: set[str] = set()
        counts = {root: self._count_assets(root) for root in self._scope.roots}
        self._assets_before = {
            root: count for root, count in counts.items() if count and self._may_prune(root)
        }

    def lost_paths(self) -> list[str]:
        parts = (stored for root in self._assets_before for stored in self._parts_to_judge(root))
        return sorted({str(stored.part.path) for stored in parts if self._is_lost(stored)})

    def plan(self, skipped: Sequence[Skipped]) -> PrunePlan:
        paired_raws = {each.path for each in skipped if each.reason == rules.RAW_OF_A_PHOTO}
        removal, names, doubts = Removal(self._repository.store, self._seen_afterwards), set(), []
        losing_by_root: dict[str, set[str]] = defaultdict(set)
        for root in self._assets_before:
            ids_by_mark: dict[str, set[str]] = defaultdict(set)
            for stored in self._parts_to_judge(root):
                part = stored.part
                if part.catalogue in self._catalogues:
                    ids_by_mark[part.catalogue].add(stored.key)
                is_stored_twice = part.path in paired_raws and _was_stored_by_mistake(
                    stored, removal.tag_names
                )
                if is_stored_twice or self._is_lost(stored) or self._scope.is_excluded(str(part.path)):
                    removal.add_part(stored)
                    names.add(str(part.path))
                    losing_by_root[root].add(stored.key)
                else:
                    removal.note_move(part)
            for mark, ids in ids_by_mark.items():
                rows = self._catalogues[mark]
                dropped = {id for id in ids if not rows.has_id(id)}
                removal.add_assets(dropped)
                names |= dropped
                if is_most(len(dropped), len(ids)):
                    doubts.append(f"{len(dropped):,} of the {len(ids):,} ids from {rows.name} would go")
        going = removal.keys_that_go(removal.changes())
        for root, keys in losing_by_root.items():
            count, total = len(keys & going), self._assets_before[root]
            if is_most(count, total) and not self._file_systems.why_unplugged(root):
                doubts.append(f"{count:,} of the {total:,} assets under {root} would go")
        return PrunePlan(removal, names, going, doubts)

    def run(self, skipped: Sequence[Skipped]) -> set[str]:
        """Returns the keys of the assets that went. The store is not held while a question waits."""
        plan = self.plan(skipped)
        for doubt in plan.doubts:
            if self._is_confirmed(doubt):
                continue
            if not self._options.quiet_seconds:
                raise _refusal(doubt)
            log.warning("%s", _refusal(doubt).for_command_line())  # a watch goes on
            return set()
        if plan.removal.keys:
            plan.removal.carry_out(self._repository)
        return plan.keys

    def _count_assets(self, root: str) -> int:
        if self._options.shard[1] == 1 and not self._repository.first_parts():
            return self._repository.store.count(under(root))
        return len({stored.key for stored in self._parts(root)})

    def _parts(self, root: str) -> Iterator[StoredPart]:
        parts = stored_parts(self._repository.store, under(root))
        return (stored for stored in parts if self._options.in_share(str(stored.part.path)))

    def _parts_to_judge(self, root: str) -> Iterator[StoredPart]:
        """With the listings that `_is_gone` will need fetched side by side."""
        for batch in chunked(self._parts(root), 2048):
            urls = (str(stored.part.path) for stored in batch if is_url(stored.part.path))
            self._seen_afterwards.expect(files=filter(self._file_systems.is_gone, urls))
            yield from batch

    def _is_lost(self, stored: StoredPart) -> bool:
        part = stored.part
        return part.displaced or (
            self._is_gone(str(part.path)) and (not part.root or self._may_prune(part.root))
        )

    def _is_gone(self, path: str) -> bool:
        """A server's first listing is as old as the ingest, and another may have stored the file since."""
        return self._file_systems.is_gone(path) and self._seen_afterwards.is_gone(path)

    def _may_prune(self, root: str) -> bool:
        reason = self._file_systems.why_unplugged(root)
        if reason and self._options.spare_unplugged:
            return False
        doubt = f"{root} is {reason}, as {'on a wrong server' if is_url(root) else 'on an unplugged drive'}"
        if reason and not self._is_confirmed(doubt):
            raise _refusal(doubt)
        return True

    def _is_confirmed(self, doubt: str) -> bool:
        if self._options.dry_run or doubt in self._confirmed or is_confirmed(self._options.confirm, doubt):
            self._confirmed.add(doubt)
        return doubt in self._confirmed


def _was_stored_by_mistake(raw: StoredPart, tag_names: set[str]) -> bool:
    """An earlier reader knew fewer pairs. One that today's reader stored may have been asked for by name."""
    return raw.part.reader_version < READER_VERSION and is_bare(raw, tag_names)


def _refusal(doubt: str) -> InputError:
    return refusal(f"Nothing was pruned: {doubt}.")
