"""Which asset each picture is. Nothing here touches a disk or a store.

The hash says what a picture is, and the path only where it is:

1. An asset's key and columns follow its picture, wherever that has gone.
2. If the picture is nowhere else and no other asset's picture has come to its path, the file was edited, and
   the asset stays with it.
3. A catalogue overrules both.
4. A file that is then nobody's is a new asset.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from msgspec.structs import replace

from hvdb.ingest.drafts import AssetDraft, Change, hand_on_to_copies, to_changes
from hvdb.ingest.pairing import find_destinations
from hvdb.ingest.places import Parts, Place, paths_of, places_of
from hvdb.schema.asset import Asset
from hvdb.schema.columns import merge_columns
from hvdb.schema.listing import Listing


@dataclass(frozen=True)
class Situation:
    assets: Sequence[Asset]  # all that have one of the paths, contents or keys in question
    read: Mapping[str, Parts]  # what is now at these paths
    vacated: Set[str] = frozenset()  # stored paths whose pictures have left
    present: Set[str] = frozenset()  # the paths that a lost picture's asset may take over
    listings: Sequence[Listing] = ()
    is_listed: Callable[[str], bool] = lambda key: False  # whether the catalogue has this key
    tag_names: Set[str] = frozenset()  # the columns that are not the user's


def identify(situation: Situation) -> list[Change]:
    """A change for each of the assets, and one for each new asset."""
    drafts = [AssetDraft.of(asset, situation.tag_names) for asset in situation.assets]
    destinations = _follow_pictures(drafts, situation)
    for draft in drafts:
        draft.move(destinations)
        if draft.is_bare and draft.parts[0].displaced:
            draft.parts = ()
    drafts += _apply_listings(drafts, situation)
    held = {path for draft in drafts for path in paths_of(draft.parts)}
    drafts += [
        AssetDraft(None, None, {}, parts) for path, parts in situation.read.items() if path not in held
    ]
    if situation.present:
        hand_on_to_copies(
            drafts,
            is_lost=lambda place: place.displaced or place.path in situation.vacated,
            is_present=situation.present.__contains__,
        )
    return to_changes(drafts)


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


def _apply_listings(drafts: list[AssetDraft], situation: Situation) -> list[AssetDraft]:
    """Change the drafts as the catalogue says, and return those that it adds."""
    named = {draft.name: draft for draft in drafts if draft.name is not None}
    by_first_path: dict[str, AssetDraft] = {}
    named_earlier = defaultdict(list)  # by path: those with an id that this catalogue does not have
    for each in drafts:
        paths = paths_of(each.parts)
        if each.name is None and paths:
            by_first_path[paths[0]] = each
        elif each.name is not None and not situation.is_listed(each.name):
            for path in paths:
                named_earlier[path].append(each)

    added = []
    for listing in situation.listings:
        first_path = listing.paths[0]
        own = by_first_path.get(first_path) if listing.id is None else named.get(listing.id)
        if listing.id is None and not own and named_earlier[first_path]:
            for each in named_earlier[first_path]:
                each.columns = merge_columns(each.columns, listing.columns)
        elif parts := _listed_parts(listing, own, situation):  # none if no file of it could be read
            absorbed = _absorbed(listing, by_first_path, situation)
            draft = own or (absorbed[0] if absorbed else AssetDraft(None, None, {}, ()))
            if not own and not absorbed:
                added.append(draft)
            _rewrite(draft, listing, parts, absorbed)
    return added


def _rewrite(draft: AssetDraft, listing: Listing, parts: Parts, absorbed: list[AssetDraft]) -> None:
    for other in absorbed:
        if other is not draft:
            draft.columns = other.columns | draft.columns
            other.merge_away()
    draft.name, draft.parts = listing.id, parts
    draft.columns = merge_columns(draft.columns, listing.columns)


def _listed_parts(listing: Listing, draft: AssetDraft | None, situation: Situation) -> Parts:
    """A file that was not read, as it is unchanged or unreadable, keeps the parts that it has."""
    places = places_of(draft.parts if draft else ())
    held = {place.path: parts for place, parts in places.items() if not place.displaced}
    return tuple(part for path in listing.paths for part in held.get(path) or situation.read.get(path, ()))


def _absorbed(
    listing: Listing, by_first_path: dict[str, AssetDraft], situation: Situation
) -> list[AssetDraft]:
    """The assets that were stored under the listing's paths before it gathered them."""
    return [
        by_first_path.pop(path)
        for path in listing.paths
        if path in by_first_path
        and not situation.is_listed(path)
        and set(paths_of(by_first_path[path].parts)) <= set(listing.paths)
    ]
