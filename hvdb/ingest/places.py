"""An asset's files, as the store remembers them."""

import os
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import NamedTuple

from hvdb.ports import Payload
from hvdb.schema.asset import Asset, Part
from hvdb.schema.listing import Listing
from hvdb.schema.payload import StoredPart
from hvdb.sources.volumes import SourceFile

Parts = tuple[Part, ...]

# There it is the time of making, and a renamed file inherits it from the last one that had the name.
_CTIME_TELLS_NOTHING = os.name == "nt"


class Place(NamedTuple):
    """Where a content was last seen. Assets that share a file share its place."""

    path: str | None
    hash: str | None
    displaced: bool


def places_of(parts: Sequence[Part]) -> dict[Place, Parts]:
    """The parts file by file: a photo has one, and a video or a long picture several."""
    places: dict[Place, Parts] = defaultdict(tuple)
    for part in parts:
        places[Place(part.path, part.hash, part.displaced)] += (part,)
    return dict(places)


def paths_of(parts: Sequence[Part]) -> list[str]:
    """The files that the parts are in, as far as the store knows."""
    return list(dict.fromkeys(part.path for part in parts if part.path and not part.displaced))


def default_key(parts: Sequence[Part]) -> str | None:
    """The key of an asset that no catalogue has named. A displaced one has to give up its path."""
    first = parts[0]
    return f"{first.path} (replaced {str(first.hash)[:8]})" if first.displaced else first.path


def is_named(asset: Asset) -> bool:
    return asset.key != default_key(asset.parts)


def is_bare(stored: StoredPart, tag_names: Set[str]) -> bool:
    """Whether it is of an asset's first file, and the asset has no id and no columns of the user's."""
    return stored.key == stored.part.path and stored.columns.keys() <= tag_names


def is_about(listing: Listing, key: str, columns: Payload) -> bool:
    """A row that is read without ids says nothing of an asset if it has another id in that asset's column."""
    id_columns = (name for name, value in columns.items() if str(value) == key)
    return all(str(listing.columns.get(name, key)) == key for name in id_columns)


def is_unwritten(part: Part, file: SourceFile) -> bool:
    """Whether the file still has the part's content, going by its directory entry.

    Two files that were swapped can have the same size and time. The inode alone cannot tell, as some drives
    number them anew with each mount, nor can the ctime, which a chmod changes. Both together can.
    """
    may_have_moved = _CTIME_TELLS_NOTHING or part.ctime_ns != file.ctime_ns
    is_other_file = may_have_moved and part.inode not in (None, str(file.inode))
    has_same_stamps = (part.size, part.mtime_ns, part.etag) == (file.size, file.mtime_ns, file.etag)
    return has_same_stamps and not is_other_file
