"""Taking pictures out of a collection. No file is touched."""

import os
from collections.abc import Callable, Iterable

from more_itertools import chunked

from hvdb.errors import InputError, NotFoundError
from hvdb.files import StrPath, absolute
from hvdb.ingest.commit import commit, finish_stopped_commits
from hvdb.ingest.disk import State, state_of
from hvdb.ingest.drafts import AssetDraft, Change, hand_on_to_copies, to_changes
from hvdb.ingest.links import Spelling
from hvdb.ingest.options import Confirm
from hvdb.ingest.places import Place, is_named, paths_of, places_of
from hvdb.notions.writing import delete_points
from hvdb.ports import Store
from hvdb.progress import log
from hvdb.schema.asset import Asset
from hvdb.schema.payload import StoredPart, point_id
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.remote.urls import without_secrets
from hvdb.storage.assets import assets_with_hashes, assets_with_keys, stored_parts, under
from hvdb.storage.own import OwnRepository
from hvdb.storage.sources import forget_sources, known_sources
from hvdb.storage.tags import filled_names


class Removal:
    """Collects what is to go, and works out the changes before any is made.

    An asset goes with its last part. But if a part's file is lost and a copy is stored with no id or columns,
    the asset moves there: that is how a library that was ingested under a new name gets its ids back.
    """

    def __init__(self, store: Store, file_systems: FileSystems) -> None:
        self.keys: set[str] = set()  # of the assets that lose something
        self._store, self._file_systems = store, file_systems
        self._tag_names = filled_names(store)
        self._bare_keys: set[str] = set()  # these need no more thought, and may be millions
        self._places: set[Place] = set()
        self._whole_keys: set[str] = set()

    def is_bare(self, stored: StoredPart) -> bool:
        return (
            stored.key == stored.part.path and stored.total == 1 and stored.columns.keys() <= self._tag_names
        )

    def add_part(self, stored: StoredPart) -> None:
        part = stored.part
        self.keys.add(stored.key)
        if self.is_bare(stored):
            self._bare_keys.add(stored.key)
        else:
            self._places.add(Place(part.path, part.hash, part.displaced))

    def add_asset(self, key: str) -> None:
        self.keys.add(key)
        self._whole_keys.add(key)

    def changes(self) -> list[Change]:
        """For all but the bare assets."""
        assets = assets_with_keys(self._store, self.keys - self._bare_keys)
        file_systems = self._file_systems.renewed_locally()
        file_systems.expect(files=(place.path for place in self._places if place.path))
        lost = {place for place in self._places if place.displaced or file_systems.is_gone(str(place.path))}
        assets |= assets_with_hashes(self._store, {place.hash for place in lost if place.hash})
        # An asset with no id is known by its first file, and the next one's path may be a key already.
        paths = {path for asset in assets.values() if not is_named(asset) for path in paths_of(asset.parts)}
        assets |= assets_with_keys(self._store, paths - assets.keys())
        drafts = [
            AssetDraft.of(asset, self._tag_names)
            for key, asset in assets.items()
            if key not in self._bare_keys
        ]
        for draft in drafts:
            if draft.before and draft.before.key in self._whole_keys:
                draft.parts = ()
        hand_on_to_copies(drafts, lost.__contains__, self._is_present(assets.values(), file_systems))
        for draft in drafts:
            draft.move(dict.fromkeys(self._places.intersection(places_of(draft.parts)), ()))
        return to_changes(drafts)

    def keys_that_go(self, changes: Iterable[Change]) -> set[str]:
        gone = (change for change in changes if not change.after and not change.is_merged)
        return self._bare_keys | {change.before.key for change in gone if change.before}

    def carry_out(self, repository: OwnRepository, changes: Iterable[Change]) -> None:
        for keys in chunked(self._bare_keys, 512):
            delete_points(repository, [point_id(key) for key in keys])
        commit(repository, changes, {})

    def _is_present(self, assets: Iterable[Asset], file_systems: FileSystems) -> Callable[[str], bool]:
        leaving = {place.path for place in self._places if not place.displaced}
        parts = {part.path: part for asset in assets for part in asset.parts if not part.displaced}
        return lambda path: path not in leaving and state_of(parts[path], file_systems) is State.INTACT


def remove(repository: OwnRepository, targets: Iterable[StrPath], confirm: Confirm) -> int:
    """Each target is an id, a file or a folder. Nothing is removed unless every one is found."""
    store = repository.store
    finish_stopped_commits(repository)
    removal, paths = Removal(store, FileSystems()), []
    keys_in_folders: set[str] = set()
    for target in map(os.fsdecode, targets):
        asset = assets_with_keys(store, [target]).get(target)
        if asset and (is_named(asset) or asset.parts[0].displaced or len(paths_of(asset.parts)) > 1):
            removal.add_asset(asset.key)
            continue
        paths.append(_stored_spelling(store, target))
        for stored in stored_parts(store, under(paths[-1])):
            removal.add_part(stored)
            if stored.part.path != paths[-1] and not removal.is_bare(stored):
                keys_in_folders.add(stored.key)
    changes = removal.changes()
    if losing := sorted(keys_in_folders & removal.keys_that_go(changes)):
        doubt = f"Assets whose ids or columns go with them: {len(losing):,}, such as {losing[0]}"
        if not (confirm(doubt) if callable(confirm) else confirm):
            raise InputError(f"Nothing was removed. {doubt}.")
    with store.exclusive():  # worked out again, as others could write while the question waited
        removal.carry_out(repository, removal.changes())
        forget_sources(store, paths)
    if not removal.keys and paths:
        log.info("Nothing was stored there, and the collection has now forgotten %s.", ", ".join(paths))
    if handed_on := sum(change.is_merged for change in changes):
        log.info("Copies that took over their originals' ids and columns: %s.", f"{handed_on:,}")
    return len(removal.keys)


def _stored_spelling(store: Store, target: str) -> str:
    known_folders = [source.path for source in known_sources(store)]
    if target:  # an empty argument would stand for the current folder
        for path in (absolute(target), Spelling(known_folders).of_root(absolute(target))):
            if path in known_folders or store.count(under(path)):
                return path
    raise NotFoundError(f"No entry has the key or path {without_secrets(target)!r}. Nothing was removed.")
