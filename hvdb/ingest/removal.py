"""Taking pictures out of a collection. No file is touched."""

import os
from collections.abc import Callable, Iterable

from more_itertools import chunked

from hvdb.errors import NotFoundError
from hvdb.files import StrPath, absolute
from hvdb.ingest.commit import commit, finish_stopped_commits
from hvdb.ingest.disk import Disk, State
from hvdb.ingest.drafts import Change, Draft, hand_on_to_copies, to_changes
from hvdb.ingest.links import Spelling
from hvdb.ingest.places import Place, is_named, paths_of, places_of
from hvdb.ports import Store
from hvdb.repository.assets import assets_with_hashes, assets_with_keys, stored_parts, under
from hvdb.repository.own import OwnRepository
from hvdb.repository.sources import forget_sources, known_sources
from hvdb.schema.asset import Asset
from hvdb.schema.payload import StoredPart, point_id
from hvdb.sources.folders import is_gone


class Removal:
    """Collects what is to go, and works out the changes before any is made.

    An asset goes with its last part. But if a part's file is lost and a copy is stored with no id or columns,
    the asset moves there: that is how a library that was ingested under a new name gets its ids back.
    """

    def __init__(self, store: Store) -> None:
        self.keys: set[str] = set()  # of the assets that lose something
        self._store = store
        self._bare_keys: set[str] = set()  # these need no more thought, and may be millions
        self._places: set[Place] = set()
        self._whole_keys: set[str] = set()

    def add_part(self, stored: StoredPart) -> None:
        part = stored.part
        self.keys.add(stored.key)
        if stored.key == part.path and stored.total == 1 and not stored.columns:
            self._bare_keys.add(stored.key)
        else:
            self._places.add(Place(part.path, part.hash, part.displaced))

    def add_asset(self, key: str) -> None:
        self.keys.add(key)
        self._whole_keys.add(key)

    def changes(self) -> list[Change]:
        """For all but the bare assets."""
        assets = assets_with_keys(self._store, self.keys - self._bare_keys)
        lost = {place for place in self._places if place.displaced or is_gone(str(place.path))}
        assets |= assets_with_hashes(self._store, {place.hash for place in lost if place.hash})
        # An asset with no id is known by its first file, and the next one's path may be a key already.
        paths = {path for asset in assets.values() if not is_named(asset) for path in paths_of(asset.parts)}
        assets |= assets_with_keys(self._store, paths - assets.keys())
        drafts = [Draft.of(asset) for key, asset in assets.items() if key not in self._bare_keys]
        for draft in drafts:
            if draft.before and draft.before.key in self._whole_keys:
                draft.parts = ()
        hand_on_to_copies(drafts, lost.__contains__, self._is_present(assets.values()))
        for draft in drafts:
            draft.move(dict.fromkeys(self._places.intersection(places_of(draft.parts)), ()))
        return to_changes(drafts)

    def keys_that_go(self, changes: Iterable[Change]) -> set[str]:
        gone = (change for change in changes if not change.after and not change.is_merged)
        return self._bare_keys | {change.before.key for change in gone if change.before}

    def carry_out(self, repository: OwnRepository, changes: Iterable[Change]) -> None:
        for keys in chunked(self._bare_keys, 512):
            self._store.delete([point_id(key) for key in keys])
        commit(repository, changes, {})

    def _is_present(self, assets: Iterable[Asset]) -> Callable[[str], bool]:
        disk, leaving = Disk(), {place.path for place in self._places if not place.displaced}
        parts = {part.path: part for asset in assets for part in asset.parts if not part.displaced}
        return lambda path: path not in leaving and disk.state(parts[path]) is State.INTACT


def remove(repository: OwnRepository, targets: Iterable[StrPath]) -> int:
    """Each target is an id, a file or a folder. Nothing is removed unless every one is found."""
    store = repository.store
    with store.exclusive():
        finish_stopped_commits(repository)
        removal, folders = Removal(store), []
        known_folders = [source.path for source in known_sources(store)]
        spelling = Spelling(known_folders)
        for target in map(os.fsdecode, targets):
            asset = assets_with_keys(store, [target]).get(target)
            if asset and (is_named(asset) or asset.parts[0].displaced or len(paths_of(asset.parts)) > 1):
                removal.add_asset(asset.key)
                continue
            # An empty argument would stand for the current folder.
            spellings = [absolute(target), spelling.of_root(absolute(target))] if target else []
            path = next(
                (each for each in spellings if each in known_folders or store.count(under(each))), None
            )
            if path is None:
                raise NotFoundError(f"No entry has the key or path {target!r}. Nothing was removed.")
            for stored in stored_parts(store, under(path)):
                removal.add_part(stored)
            folders.append(path)
        removal.carry_out(repository, removal.changes())
        forget_sources(store, folders)
    return len(removal.keys)
