"""Adding or dropping a named vector in one step.

Edge changes each segment and then the shard's settings, and refuses to load while they differ. So the files
that it will replace or delete are kept until it is done. After a kill they go back, and its log makes the
change again.
"""

import shutil
from pathlib import Path

from hvdb.files import staged_folder
from hvdb_qdrant.edge import files
from hvdb_qdrant.edge.sparse_files import copy_holes_too, link_or_copy

_KEPT, _DISCARDED = ".undo", ".undo.deleted"


def prepare(shard: Path, vector: str) -> None:
    """Keep what a change to this vector may touch."""
    with staged_folder(shard / _KEPT) as staging:
        for file in files.descriptions(shard):
            copy_holes_too(file, staging / file.relative_to(shard))
        for file in files.of_vector(shard, vector):
            link_or_copy(file, staging / file.relative_to(shard), Path.hardlink_to)


def is_pending(shard: Path) -> bool:
    return (shard / _KEPT).exists()


def discard(shard: Path) -> None:
    shutil.rmtree((shard / _KEPT).rename(shard / _DISCARDED))  # renamed first, so that a kill leaves no half


def roll_back(shard: Path) -> None:
    """Put back the files of an unfinished change, if there is one."""
    shutil.rmtree(shard / _DISCARDED, ignore_errors=True)
    if is_pending(shard):
        for file in files.under(shard / _KEPT):
            place = shard / file.relative_to(shard / _KEPT)
            place.parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
        discard(shard)
