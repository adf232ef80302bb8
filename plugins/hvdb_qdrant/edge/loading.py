"""Getting Edge to load a shard, in its place or as a temporary copy."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from qdrant_edge import EdgeConfig, EdgeShard

from hvdb.errors import StoreError, first_line
from hvdb_qdrant.edge import disk, files, undo
from hvdb_qdrant.edge.sparse_files import copy_holes_too, link_or_copy, room_taken

# A process that has just forked shares Edge's own lock with its child for a moment.
_LOCK_ATTEMPTS, _LOCK_PAUSE = 40, 0.05
_IS_LOCKED = re.compile(r"WouldBlock|temporarily unavailable")


def is_from_edge(error: BaseException) -> bool:
    """Edge raises bare exceptions, or panics, whose class cannot be imported."""
    return type(error) is Exception or type(error).__name__ == "PanicException"


def load(shard: Path, collection: Path, settings: EdgeConfig | None = None) -> EdgeShard:
    """Load the shard of the collection in that folder, or a copy of it. `settings` replace those that it has.

    Raises:
        StoreError: Edge refuses it. That is no proof of damage.
    """
    undo.roll_back(shard)
    try:
        return _load_once_unlocked(shard, settings)
    except BaseException as error:
        if not is_from_edge(error):
            raise
        reason = first_line(error).rstrip(".")
        advice = "Upgrade qdrant-edge-py." if "is newer" in reason else "No repair will touch it."
        raise StoreError(
            f"Qdrant Edge cannot load the collection in {collection}: {reason}. {advice}"
        ) from error


def working_copy(shard: Path, target: Path, without: Sequence[Path] = ()) -> None:
    """Copy a shard for Edge to load, but for some files or folders. Those that it only reads are linked."""
    left_out = [shard / files.BUILD_FOLDER, *without]
    kept = [file for file in files.under(shard) if not any(map(file.is_relative_to, left_out))]
    linked = {file for file in kept if files.is_lasting(file.relative_to(shard.parent).as_posix())}
    needed = sum(room_taken(file.stat()) for file in kept if file not in linked)
    disk.require_room(target, needed + disk.FREE_TO_WORK)
    for file in kept:
        copy = target / file.relative_to(shard)
        if file in linked:
            link_or_copy(file, copy, Path.symlink_to)
        else:
            copy_holes_too(file, copy)


def _load_once_unlocked(shard: Path, settings: EdgeConfig | None) -> EdgeShard:
    for _ in range(_LOCK_ATTEMPTS):
        try:
            return EdgeShard.load(str(shard), settings)
        except Exception as error:
            if not _IS_LOCKED.search(str(error)):
                raise
            time.sleep(_LOCK_PAUSE)
    return EdgeShard.load(str(shard), settings)
