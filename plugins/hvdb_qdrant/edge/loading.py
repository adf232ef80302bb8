"""Getting Edge to load a shard, in its place or as a temporary copy."""

import json
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from qdrant_edge import EdgeConfig, EdgeShard

from hvdb.errors import StoreError, first_line
from hvdb.files import write_atomically
from hvdb_qdrant.edge import config, disk, files
from hvdb_qdrant.edge.marker import Trust
from hvdb_qdrant.edge.sparse_files import copy_holes_too, room_taken

# A process that has just forked shares Edge's own lock with its child for a moment.
_LOCK_ATTEMPTS, _LOCK_PAUSE = 40, 0.05
_IS_LOCKED = re.compile(r"WouldBlock|temporarily unavailable")


def is_from_edge(error: BaseException) -> bool:
    """Edge raises bare exceptions, or panics, whose class cannot be imported."""
    return type(error) is Exception or type(error).__name__ == "PanicException"


def load(shard: Path, trust: Trust, collection: Path, settings: EdgeConfig | None = None) -> EdgeShard:
    """Load the shard of the collection in that folder, or a copy of it. `settings` replace those that it has.

    Raises:
        StoreError: Edge refuses it. That is no proof of damage.
    """
    if trust < Trust.LASTING_FILES:
        _undo_half_changed_vector(shard)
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
    kept = [
        file for file in shard.rglob("*") if file.is_file() and not any(map(file.is_relative_to, left_out))
    ]
    linked = {file for file in kept if files.is_lasting(file.relative_to(shard.parent).as_posix())}
    needed = sum(room_taken(file.stat()) for file in kept if file not in linked)
    disk.require_room(target, needed + disk.FREE_TO_WORK)
    for file in kept:
        copy = target / file.relative_to(shard)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file in linked:
            copy.symlink_to(file)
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


def _undo_half_changed_vector(shard: Path) -> None:
    """Mend what a kill in the middle of adding or dropping a named vector leaves.

    Edge changes each segment's description and then the shard's, and refuses to load while they differ, so
    none of its calls can help. Once the vector is out of them all, its log makes the change again.
    """
    finished = filter(files.is_finished, files.segments(shard))
    paths = [shard / "edge_config.json", *(segment / "segment.json" for segment in finished)]
    descriptions = {path: config.read_description(path) for path in paths}
    names = [set(config.described_vectors(each)) for each in descriptions.values()]
    disputed = set.union(*names) - set.intersection(*names)
    if len(disputed) != 1 or not all(names):  # no such kill explains that
        return
    (name,) = disputed
    for path, description in descriptions.items():
        config.described_vectors(description).pop(name, None)
        write_atomically(path, json.dumps(description).encode())
        for part in ("vector_storage", "vector_index"):
            shutil.rmtree(path.with_name(f"{part}-{name}"), ignore_errors=True)
