"""Assets while an ingest decides what becomes of them, and the changes that it decides on."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from hvdb.ingest.pairing import find_destinations
from hvdb.ingest.places import Parts, Place, default_key, is_named, paths_of, places_of
from hvdb.ports import Payload
from hvdb.schema.asset import Asset, Part
from hvdb.text import storable

_MAX_LATER_PATHS = 8  # that a picture remembers, besides the one under which it was listed


class Change(NamedTuple):
    """`before` is None for a new asset, and `after` for one that goes. The two may be equal."""

    before: Asset | None
    after: Asset | None
    is_merged: bool = False  # it goes because another asset has taken its picture over


@dataclass(eq=False)
class AssetDraft:
    before: Asset | None
    name: str | None  # the id that a catalogue gave it
    columns: Payload
    parts: Parts  # with none, the asset goes
    tag_names: Set[str] = frozenset()  # the columns that hvdb fills by itself
    is_merged: bool = False

    @classmethod
    def of(cls, asset: Asset, tag_names: Set[str]) -> "AssetDraft":
        return cls(asset, asset.key if is_named(asset) else None, asset.columns, asset.parts, tag_names)

    @property
    def is_bare(self) -> bool:
        """Whether it holds nothing that the user gave it, so that reading its file would make it again."""
        return self.name is None and self.columns.keys() <= self.tag_names and len(places_of(self.parts)) == 1

    def move(self, destinations: Mapping[Place, Parts]) -> None:
        """Replace the parts at these places. A vector that the user gave stays with its content."""
        moved: dict[Place, Parts] = {}
        is_bare = self.is_bare
        for place, old in places_of(self.parts).items():
            new = destinations.get(place, old)
            if new and new[0].hash == place.hash and old[0].vector_hash:
                new = (replace(new[0], vector_hash=old[0].vector_hash), *new[1:])
            moved |= places_of(new if is_bare else _as_listed(new, old[0]))
        self.parts = tuple(part for parts in moved.values() for part in parts)

    def merge_away(self) -> None:
        self.parts, self.is_merged = (), True


def _as_listed(parts: Parts, before: Part) -> Parts:
    """The parts, with what a catalogue knew of the picture that they stand for."""
    trail = tuple(dict.fromkeys([*before.former_paths, storable(str(before.path))]))
    trail = trail[:1] + trail[1:][-_MAX_LATER_PATHS:]
    if parts and parts[0].path == before.path:
        trail = before.former_paths
    known = {"catalogue": before.catalogue, "row_stamps": before.row_stamps, "former_paths": trail}
    return tuple(replace(part, **known) for part in parts)


def hand_on_to_copies(
    drafts: Sequence[AssetDraft], is_lost: Callable[[Place], bool], is_present: Callable[[str], bool]
) -> None:
    """An asset whose file is lost takes over a copy of it that has no id or columns of its own."""
    valued = [draft for draft in drafts if not draft.is_bare]
    lost = {place for draft in valued for place in places_of(draft.parts) if is_lost(place)}
    copies = spare_drafts(drafts, is_present)
    heirs = find_destinations(lost, {path: copy.parts[0].hash for path, copy in copies.items()})
    hand_on(drafts, {place: copies[path] for place, path in heirs.items()})


def spare_drafts(drafts: Sequence[AssetDraft], is_present: Callable[[str], bool]) -> dict[str, AssetDraft]:
    """Those that another asset may take over, by path."""
    taken = {path for draft in drafts if not draft.is_bare for path in paths_of(draft.parts)}
    return {
        path: draft
        for draft in drafts
        if draft.is_bare
        for path in paths_of(draft.parts)
        if path not in taken and is_present(path)
    }


def hand_on(drafts: Sequence[AssetDraft], heirs: Mapping[Place, AssetDraft]) -> None:
    destinations = {place: heir.parts for place, heir in heirs.items()}
    for draft in drafts:
        if not draft.is_bare:
            draft.move(destinations)
    for heir in heirs.values():
        heir.merge_away()


def to_changes(drafts: Sequence[AssetDraft]) -> list[Change]:
    """Give each draft its key. A path that is already some asset's id is numbered."""
    changes = []
    taken = {draft.name for draft in drafts if draft.parts and draft.name is not None}
    for draft in drafts:
        if not draft.parts:
            changes += [Change(draft.before, None, draft.is_merged)] if draft.before else []
            continue
        key = draft.name
        if key is None:
            key, number = str(default_key(draft.parts)), 2
            while key in taken:
                key, number = f"{default_key(draft.parts)} ({number})", number + 1
            taken.add(key)
        changes.append(Change(draft.before, Asset(key, draft.columns, draft.parts)))
    return changes
