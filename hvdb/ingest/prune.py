"""Removing what is no longer on disk. An unplugged drive must never empty the index."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from more_itertools import chunked

from hvdb.errors import InputError, Remedy
from hvdb.files import is_url
from hvdb.ingest.discover import Discovery
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.places import is_named, paths_of
from hvdb.ingest.removal import Removal
from hvdb.progress import log
from hvdb.schema.payload import StoredPart
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.assets import assets_with_keys, stored_parts, under
from hvdb.storage.own import OwnRepository


class Pruning:
    """Begun before an ingest, to see the roots as they were, and run after it, when moves are known."""

    def __init__(
        self,
        repository: OwnRepository,
        roots: Sequence[str],
        options: IngestOptions,
        file_systems: FileSystems,
    ) -> None:
        self._repository = repository
        self._options = options
        self._file_systems = file_systems
        self._seen_afterwards = FileSystems()
        self._confirmed: set[str] = set()
        counts = {root: self._count_assets(root) for root in roots}
        self._assets_before = {
            root: count for root, count in counts.items() if count and self._may_prune(root)
        }

    def lost_paths(self) -> list[str]:
        parts = (stored for root in self._assets_before for stored in self._parts_to_judge(root))
        return sorted({str(stored.part.path) for stored in parts if self._is_lost(stored)})

    def run(self, discovery: Discovery) -> int:
        """Returns the number of assets that went. The store is not held while a question waits."""
        store = self._repository.store
        removal, keys_by_root = Removal(store, self._seen_afterwards), defaultdict(set)
        for root in self._assets_before:
            unlisted_keys = set()
            for stored in self._parts_to_judge(root):
                if self._is_lost(stored):
                    removal.add_part(stored)
                    keys_by_root[root].add(stored.key)
                elif stored.part.path in discovery.paths_with_ids and not discovery.is_listed(stored.key):
                    unlisted_keys.add(stored.key)
            for key in self._superseded(unlisted_keys, discovery):
                removal.add_asset(key)
                keys_by_root[root].add(key)
        going = removal.keys_that_go(removal.changes())
        if not removal.keys:
            return 0
        if not all(self._may_lose(root, len(keys & going)) for root, keys in keys_by_root.items()):
            return 0
        with store.exclusive():
            removal.carry_out(self._repository, removal.changes())
        return len(going)

    def _superseded(self, keys: set[str], discovery: Discovery) -> Iterator[str]:
        """The ids that the catalogue no longer has, where it gives all of their pictures to other ids."""
        for asset in assets_with_keys(self._repository.store, keys).values():
            paths = [path for path in paths_of(asset.parts) if not self._is_gone(path)]
            if is_named(asset) and discovery.paths_with_ids.issuperset(paths):
                yield asset.key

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

    def _may_lose(self, root: str, count: int) -> bool:
        total = self._assets_before[root]
        doubt = f"{count:,} of the {total:,} entries under {root} would go"
        if 2 * count <= total or self._file_systems.why_unplugged(root) or self._is_confirmed(doubt):
            return True
        if not self._options.quiet_seconds:
            raise _refusal(doubt)
        log.warning("%s", _refusal(doubt).for_command_line())  # a watch goes on
        return False

    def _is_confirmed(self, doubt: str) -> bool:
        confirm = self._options.confirm
        if doubt in self._confirmed or self._options.dry_run:
            return True
        if confirm(doubt) if callable(confirm) else confirm:
            self._confirmed.add(doubt)
        return doubt in self._confirmed


def _refusal(doubt: str) -> InputError:
    return InputError(
        f"Nothing was pruned: {doubt}.",
        Remedy("If the files are really gone, add {}.", "--yes", "confirm=True"),
    )
