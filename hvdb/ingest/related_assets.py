"""All that the store and the disk hold which bears on what some files are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from hvdb.ingest.disk import State, state_of
from hvdb.ingest.links import directory_entry
from hvdb.ingest.places import Parts, Place, places_of
from hvdb.ports import Store
from hvdb.schema.asset import Asset, Part
from hvdb.schema.listing import Listing
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.assets import assets_at_paths, assets_with_hashes, assets_with_keys


class RelatedAssets:
    """The assets that are stored at the paths, under the listings' ids or with the contents, old or new.

    Attributes:
        holders: For each path that was read, a stored part of each content that it had.
        twins: For each of the contents, a stored part of each place that had it.
        states: How it stands with those of the twins' paths that were not read.
    """

    def __init__(
        self,
        store: Store,
        file_systems: FileSystems,
        read: Mapping[str, Parts],
        listings: Sequence[Listing] = (),
    ) -> None:
        ids = {listing.id for listing in listings if listing.id is not None}
        paths = {*read, *(listing.paths[0] for listing in listings if listing.id is None)}
        assets = assets_at_paths(store, paths)
        self.holders: dict[str | None, list[Part]] = defaultdict(list)
        for place, part in _first_parts(assets.values()).items():
            if place.path in read and not place.displaced:
                self.holders[place.path].append(part)

        new_parts = [parts[0] for parts in read.values()]
        old_parts = [part for parts in self.holders.values() for part in parts]
        hashes = {part.hash for part in new_parts + old_parts if part.hash}
        assets |= assets_with_hashes(store, hashes)
        assets |= assets_with_keys(store, (ids | paths) - assets.keys())
        self.assets, self.by_key = list(assets.values()), assets

        self.twins: dict[str | None, list[Part]] = defaultdict(list)
        self.states: dict[str, State] = {}
        file_systems.expect(files=(part.path for asset in self.assets for part in asset.parts if part.path))
        for place, part in _first_parts(self.assets).items():
            if place.hash in hashes:
                self.twins[place.hash].append(part)
                if place.path and place.path not in read and not place.displaced:
                    self.states[place.path] = state_of(part, file_systems)
        self._notice_other_spellings(read)

    def paths(self, state: State) -> set[str]:
        return {path for path in self.states if self.states[path] is state}

    def _notice_other_spellings(self, read: Mapping[str, Parts]) -> None:
        """A twin that is the very file which was read, under another spelling of its path, has moved."""
        if intact := self.paths(State.INTACT):
            new_entries = {directory_entry(path) for path in read if path not in self.holders} - {None}
            for path in intact if new_entries else ():
                if directory_entry(path) in new_entries:
                    self.states[path] = State.VACATED


def _first_parts(assets: Iterable[Asset]) -> dict[Place, Part]:
    return {place: parts[0] for asset in assets for place, parts in places_of(asset.parts).items()}
