"""Which asset each picture is. Nothing here touches a disk or a store.

The hash says what a picture is, and the path only where it is:

1. An asset's key and columns follow its picture, wherever that has gone.
2. If the picture is nowhere else and no other asset's picture has come to its path, the file was edited, and
   the asset stays with it.
3. A catalogue overrules both, unless it is older than the files' names.
4. A file that is then nobody's is a new asset, unless it was removed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hvdb.ingest.drafts import AssetDraft, Change, hand_on_to_copies, to_changes
from hvdb.ingest.listings import apply_listings
from hvdb.ingest.pairing import find_destinations
from hvdb.ingest.places import Parts, Place, paths_of, places_of
from hvdb.ingest.situation import Situation
from hvdb.schema.asset import Part
from hvdb.schema.listing import Listing


class Identified(NamedTuple):
    changes: list[Change]  # one for each of the assets, and one for each new asset
    disputed: list[Listing]
    kept_out: list[Part]  # one for each file that was removed


def identify(situation: Situation, was_removed: Callable[[Part, set[str | None]], bool]) -> Identified:
    """`was_removed` is given a file that is nobody's, and the stored hashes that may be its own."""
    drafts = [AssetDraft.of(asset, situation.tag_names) for asset in situation.assets]
    destinations = _follow_pictures(drafts, situation)
    for draft in drafts:
        draft.move(destinations)
        if draft.is_bare and draft.parts[0].displaced:
            draft.parts = ()
    disputed = apply_listings(drafts, situation)
    held = {path for draft in drafts for path in paths_of(draft.parts)}
    hashes = {part.hash for asset in situation.assets for part in asset.parts}
    kept_out = []
    for parts in (parts for path, parts in situation.read.items() if path not in held):
        if was_removed(parts[0], hashes):
            kept_out.append(parts[0])
        else:
            drafts.append(AssetDraft(None, None, {}, parts))
    if situation.present:
        hand_on_to_copies(
            drafts,
            is_lost=lambda place: place.displaced or place.path in situation.vacated,
            is_present=situation.present.__contains__,
        )
    return Identified(to_changes(drafts), disputed, kept_out)


def released_paths(situation: Situation, changes: Sequence[Change]) -> set[str]:
    """The files that a catalogue may have taken from their assets, and left with none."""
    released: set[str] = set()
    for before, after, _ in changes if situation.listings else ():
        if before:
            released |= set(paths_of(before.parts)).difference(paths_of(after.parts) if after else ())
    return released


def _follow_pictures(drafts: list[AssetDraft], situation: Situation) -> dict[Place, Parts]:
    """The parts that now stand for each place that something is known about."""
    stored = {place: parts for draft in drafts for place, parts in places_of(draft.parts).items()}
    hash_at = {path: parts[0].hash for path, parts in situation.read.items()}
    at_read_paths = {place for place in stored if place.path in hash_at and not place.displaced}
    overwritten = {place for place in at_read_paths if hash_at[str(place.path)] != place.hash}
    left = {place for place in stored if place.displaced or place.path in situation.vacated}

    paths = {place: str(place.path) for place in at_read_paths - overwritten}
    unclaimed = hash_at.keys() - paths.values()
    paths |= find_destinations(overwritten | left, {path: hash_at[path] for path in unclaimed})
    unclaimed -= set(paths.values())
    paths |= {place: str(place.path) for place in overwritten - paths.keys() if place.path in unclaimed}

    displaced = {
        place: tuple(replace(part, displaced=True) for part in stored[place])
        for place in overwritten - paths.keys()
    }
    return displaced | {place: situation.read[path] for place, path in paths.items()}
