"""What a catalogue's rows make of the assets, once these have followed their pictures.

A row gives its id the files that it names. But one that was written before files were renamed names other
pictures than it meant. Such a row is disputed: it gives its columns to its id, and changes nothing else.
"""

import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hvdb.ingest.drafts import AssetDraft
from hvdb.ingest.places import Parts, is_about, paths_of, places_of
from hvdb.ingest.situation import Situation
from hvdb.schema.asset import Part
from hvdb.schema.columns import merge_columns, same_values
from hvdb.schema.listing import Listing
from hvdb.text import restored


def apply_listings(drafts: list[AssetDraft], situation: Situation) -> list[Listing]:
    """Change the drafts, and add to them. Returns the listings that are disputed."""
    lister = _Lister(drafts, situation)
    return [listing for listing in situation.listings if not lister.apply(listing)]


class _Lister:
    def __init__(self, drafts: list[AssetDraft], situation: Situation) -> None:
        self._drafts, self._situation = drafts, situation
        self._named: dict[str, AssetDraft] = {}
        self._named_at: dict[str, dict[str, AssetDraft]] = defaultdict(dict)  # by path and id
        self._unnamed: dict[str, AssetDraft] = {}  # by first path
        self._moved_to: dict[str | None, set[str | None]] = defaultdict(set)  # from which catalogues, by path
        for draft in drafts:
            self._index(draft)
            for part in draft.parts:
                if part.former_paths and not part.displaced:
                    self._moved_to[part.path].add(part.catalogue)

    def apply(self, listing: Listing) -> bool:
        """Returns False if it is disputed."""
        if listing.id is not None:
            own = self._named.get(listing.id) or self._unnamed.get(listing.id)
            if self._names_other_pictures(listing, own) and not self._situation.rows_overrule:
                if own:
                    own.columns = merge_columns(own.columns, listing.columns)
                    stamps = _row_stamps(own.parts, listing)
                    own.parts = tuple(replace(part, row_stamps=stamps) for part in own.parts)
                return False
            self._rewrite(own, listing)
            return True
        path = listing.paths[0]
        own = self._unnamed.get(path)
        named = [each for each in self._named_at[path].values() if path in paths_of(each.parts)]
        if own or not named:
            if own and _was_meant_for_another(listing, own) and not self._situation.rows_overrule:
                return False
            self._rewrite(own, listing)
            return True
        described = [each for each in named if is_about(listing, str(each.name), each.columns)]
        is_disputed = any(_was_meant_for_another(listing, each) for each in described)
        if is_disputed and not self._situation.rows_overrule:
            return False
        for each in described:
            each.columns = merge_columns(each.columns, listing.columns)
        return True

    def _names_other_pictures(self, listing: Listing, own: AssetDraft | None) -> bool:
        """It names a file that its picture has left, or one to which another row's picture has moved."""
        parts = own.parts if own else ()
        gained = set(listing.paths).difference(paths_of(parts))
        takes_a_moved_picture = any(listing.catalogue in self._moved_to.get(path, ()) for path in gained)
        return takes_a_moved_picture or any(_has_left(part, listing) for part in parts)

    def _rewrite(self, own: AssetDraft | None, listing: Listing) -> None:
        parts = self._listed_parts(listing, own.parts if own else ())
        if not parts:  # no file of it could be read
            return
        absorbed = self._absorbed(listing)
        draft = own or (absorbed[0] if absorbed else AssetDraft(None, None, {}, ()))
        if not own and not absorbed:
            self._drafts.append(draft)
        for other in absorbed:
            if other is not draft:
                draft.columns = other.columns | draft.columns
                other.merge_away()
        draft.name, draft.parts = listing.id, parts
        draft.columns = merge_columns(draft.columns, listing.columns)
        self._index(draft)

    def _listed_parts(self, listing: Listing, stored: Parts) -> Parts:
        """A file that was not read, as it is unchanged or unreadable, keeps the parts that it has."""
        held = {place.path: parts for place, parts in places_of(stored).items() if not place.displaced}
        read = self._situation.read
        notes = {"catalogue": listing.catalogue, "row_stamps": _row_stamps(stored, listing)}
        if listing.is_complete:
            listed = (part for path in listing.paths for part in held.get(path) or read.get(path, ()))
            return tuple(replace(part, **notes, former_paths=()) for part in listed)
        kept = (part for part in stored if not _has_left(part, listing))
        gained = (part for path in listing.paths if path not in held for part in read.get(path, ()))
        return tuple(replace(part, **notes) for part in (*kept, *gained))

    def _absorbed(self, listing: Listing) -> list[AssetDraft]:
        """The assets that were stored under the listing's paths before it gathered them."""
        return [
            self._unnamed.pop(path)
            for path in listing.paths
            if path in self._unnamed
            and not self._situation.has_own_row(path, listing)
            and set(paths_of(self._unnamed[path].parts)) <= set(listing.paths)
        ]

    def _index(self, draft: AssetDraft) -> None:
        paths = paths_of(draft.parts)
        if draft.name is not None:
            self._named[draft.name] = draft
            for path in paths:
                self._named_at[path][draft.name] = draft
        elif paths:
            self._unnamed[paths[0]] = draft


def _row_stamps(stored: Parts, listing: Listing) -> tuple[str, ...]:
    """The listing's takes the place of its catalogue's earlier one."""
    stamps = [*(stored[0].row_stamps if stored else ()), *filter(None, [listing.row_stamp])]
    return tuple({stamp.partition(":")[0]: stamp for stamp in stamps}.values())


def _has_left(part: Part, listing: Listing) -> bool:
    """Whether the row has a former name of the part, in any folder, and not its present path."""
    if part.path in listing.paths:
        return part.displaced
    left = [*map(restored, part.former_paths), *([str(part.path)] if part.displaced else [])]
    return bool(left) and not _file_names(left).isdisjoint(_file_names(listing.paths))


def _file_names(paths: Sequence[str]) -> set[str]:
    return set(map(os.path.basename, paths))


def _was_meant_for_another(listing: Listing, draft: AssetDraft) -> bool:
    """A row without an id would overwrite the columns of a picture that has moved to its file."""
    has_moved = any(part.former_paths and part.path == listing.paths[0] for part in draft.parts)
    shared = draft.columns.keys() & listing.columns.keys()
    return has_moved and not all(same_values(draft.columns[name], listing.columns[name]) for name in shared)
