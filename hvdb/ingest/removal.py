"""Taking pictures out of a collection. No file is touched."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePath

from more_itertools import chunked

from hvdb.consent import Confirm, is_confirmed, refusal
from hvdb.errors import NotFoundError
from hvdb.files import StrPath, absolute, is_url
from hvdb.ingest.commit import commit, finish_stopped_commits
from hvdb.ingest.disk import State, state_of
from hvdb.ingest.drafts import AssetDraft, Change, hand_on, hand_on_to_copies, spare_drafts, to_changes
from hvdb.ingest.folder_moves import FolderMoves
from hvdb.ingest.links import Spelling
from hvdb.ingest.places import Place, is_bare, is_named, paths_of, places_of
from hvdb.notions.writing import delete_points
from hvdb.ports import Store
from hvdb.progress import log
from hvdb.schema.asset import Asset, Part
from hvdb.schema.payload import StoredPart, point_id
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import is_under
from hvdb.sources.remote.urls import without_secrets
from hvdb.storage.assets import assets_with_hashes, assets_with_keys, stored_parts, under
from hvdb.storage.own import OwnRepository
from hvdb.storage.removed import changing_removed
from hvdb.storage.sources import forget_sources, known_sources
from hvdb.storage.tags import filled_names


class Removal:
    """Collects what is to go, and works out the changes before any is made.

    An asset goes with its last part. But if a part's file is lost and a copy is stored with no id or columns,
    the asset moves there: that is how a library that was ingested under a new name gets its ids back.
    """

    def __init__(self, store: Store, file_systems: FileSystems) -> None:
        self.keys: set[str] = set()  # of the assets that lose something
        self.tag_names = filled_names(store)
        self._store, self._file_systems = store, file_systems
        self._bare_keys: set[str] = set()  # these need no more thought, and may be millions
        self._places: set[Place] = set()
        self._whole_keys: set[str] = set()
        self._moves = FolderMoves(file_systems)

    def note_move(self, part: Part) -> None:
        """For parts that stay. They may show where a lost one went."""
        self._moves.note(part)

    def add_part(self, stored: StoredPart) -> None:
        part = stored.part
        self.keys.add(stored.key)
        if stored.total == 1 and is_bare(stored, self.tag_names):
            self._bare_keys.add(stored.key)
        else:
            self._places.add(Place(part.path, part.hash, part.displaced))

    def add_assets(self, keys: set[str]) -> None:
        self.keys |= keys
        self._whole_keys |= keys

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
            AssetDraft.of(asset, self.tag_names)
            for key, asset in assets.items()
            if key not in self._bare_keys
        ]
        for draft in drafts:
            if draft.before and draft.before.key in self._whole_keys:
                draft.parts = ()
        hand_on_to_copies(drafts, lost.__contains__, self._is_present(assets.values(), file_systems))
        self._follow_folders(drafts, lost, file_systems)
        for draft in drafts:
            draft.move(dict.fromkeys(self._places.intersection(places_of(draft.parts)), ()))
        return to_changes(drafts)

    def keys_that_go(self, changes: Iterable[Change]) -> set[str]:
        gone = (change for change in changes if not change.after and not change.is_merged)
        return self._bare_keys | {change.before.key for change in gone if change.before}

    def carry_out(self, repository: OwnRepository) -> None:
        """The changes are worked out again, as others could write while a question waited."""
        with self._store.exclusive():
            if self._whole_keys:  # first, so that after a kill no photo comes back without its id
                assets = assets_with_keys(self._store, self._whole_keys).values()
                with changing_removed(self._store) as removed:
                    parts = _with_files(part for asset in assets for part in asset.parts)
                    removed.add_files(parts, may_be_listed=True)
            changes = self.changes()
            for keys in chunked(self._bare_keys, 512):
                delete_points(repository, [point_id(key) for key in keys])
            commit(repository, changes, {})

    def _follow_folders(self, drafts: list[AssetDraft], lost: set[Place], file_systems: FileSystems) -> None:
        """A picture that was edited while its folder moved has no copy, but has a file in the new folder."""
        parts = {place: parts[0] for draft in drafts for place, parts in places_of(draft.parts).items()}
        for place in parts.keys() - lost:
            self._moves.note(parts[place])
        places = {
            path: place for place in lost & parts.keys() if (path := self._moves.new_path(parts[place]))
        }
        known = {draft.before.key: draft.before for draft in drafts if draft.before}
        others = assets_with_keys(self._store, places.keys() - known.keys() - self._bare_keys)
        drafts += [AssetDraft.of(asset, self.tag_names) for asset in others.values()]
        spare = spare_drafts(drafts, self._is_present((known | others).values(), file_systems))
        hand_on(drafts, {place: spare[path] for path, place in places.items() if path in spare})

    def _is_present(self, assets: Iterable[Asset], file_systems: FileSystems) -> Callable[[str], bool]:
        leaving = {place.path for place in self._places if not place.displaced}
        parts = {part.path: part for asset in assets for part in asset.parts if not part.displaced}
        return lambda path: path not in leaving and state_of(parts[path], file_systems) is State.INTACT


def remove(repository: OwnRepository, targets: Iterable[StrPath], confirm: Confirm) -> int:
    """Each target is an id, a file, a folder or a catalogue. Nothing is removed unless every one is found."""
    store = repository.store
    finish_stopped_commits(repository)
    removal = Removal(store, FileSystems())
    known_paths = _known_paths(store)
    paths: list[str] = []
    assets: list[Asset] = []
    files_by_depth: dict[int, list[Part]] = defaultdict(list)
    keys_in_folders: set[str] = set()
    for target in map(os.fsdecode, targets):
        asset = assets_with_keys(store, [target]).get(target)
        if asset and (is_named(asset) or asset.parts[0].displaced or len(paths_of(asset.parts)) > 1):
            assets.append(asset)
            continue
        paths.append(_stored_spelling(store, target, known_paths))
        for stored in stored_parts(store, under(paths[-1])):
            removal.add_part(stored)
            depth = len(PurePath(str(stored.part.path)).parts) - len(PurePath(paths[-1]).parts)
            if not (depth and is_under(str(stored.part.root), paths[-1])):  # a whole source is only forgotten
                files_by_depth[depth].append(stored.part)
            if depth and not is_bare(stored, removal.tag_names):
                keys_in_folders.add(stored.key)
    removal.add_assets({asset.key for asset in assets})
    changes = removal.changes()
    _require_consent(sorted(keys_in_folders & removal.keys_that_go(changes)), confirm)
    with store.exclusive():
        _keep_out(store, assets, files_by_depth, paths)
        forget_sources(store, paths)
        removal.carry_out(repository)
    if not removal.keys and paths:
        log.info("The collection has now forgotten %s. No asset was removed.", ", ".join(paths))
    if handed_on := sum(change.is_merged for change in changes):
        log.info("Copies that took over their originals' ids and columns: %s.", f"{handed_on:,}")
    return len(removal.keys)


def _require_consent(losing: Sequence[str], confirm: Confirm) -> None:
    if not losing:
        return
    doubt = f"Assets whose ids or columns go with them: {len(losing):,}, such as {losing[0]}"
    if not is_confirmed(confirm, doubt):
        raise refusal(f"Nothing was removed. {doubt}.")


def _keep_out(
    store: Store, assets: list[Asset], files_by_depth: dict[int, list[Part]], paths: list[str]
) -> None:
    with changing_removed(store) as removed:
        removed.folders |= set(paths).difference(part.path for part in files_by_depth.get(0, ()))
        for depth, files in files_by_depth.items():
            removed.add_files(_with_files(files), may_be_listed=False, depth=depth)
        for asset in assets:
            if is_named(asset) and any(part.root for part in asset.parts):
                removed.ids[asset.key] = tuple(str(part.path) for part in asset.parts)


def _with_files(parts: Iterable[Part]) -> Iterator[Part]:
    """Those that an ingest may come upon again. No server is asked."""
    file_systems = FileSystems()
    for part in parts:
        if part.root and not part.displaced:
            is_deleted = not is_url(part.path) and state_of(part, file_systems) is State.VACATED
            if not is_deleted:
                yield part


def _known_paths(store: Store) -> list[str]:
    sources = known_sources(store)
    return [source.path for source in sources] + [
        each.file for source in sources for each in source.catalogues
    ]


def _stored_spelling(store: Store, target: str, known_paths: list[str]) -> str:
    if target:  # an empty argument would stand for the current folder
        for path in (absolute(target), Spelling(known_paths).of_root(absolute(target))):
            if path in known_paths or store.count(under(path)):
                return path
    raise NotFoundError(f"No asset has the key or path {without_secrets(target)!r}. Nothing was removed.")
