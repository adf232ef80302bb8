"""All that `identify` goes by."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from hvdb.ingest.places import Parts
from hvdb.schema.asset import Asset
from hvdb.schema.listing import Listing


@dataclass(frozen=True)
class Situation:
    assets: Sequence[Asset]  # all that have one of the paths, contents or keys in question
    read: Mapping[str, Parts]  # what is now at these paths
    vacated: Set[str]  # stored paths whose pictures have left
    present: Set[str]  # the paths that a lost picture's asset may take over
    listings: Sequence[Listing]
    tag_names: Set[str]  # the columns that are not the user's
    has_own_row: Callable[[str, Listing], bool]  # whether a row like this one has the path for its key
    rows_overrule: bool  # even those that seem to be older than the files' names
