"""Whether a disk can take what Edge does. Edge writes through mapped files, so a full one means SIGBUS."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from hvdb.errors import StoreError
from hvdb_qdrant.edge import config
from hvdb_qdrant.edge.sparse_files import room_taken

FREE_TO_GROW = 200 << 20
FREE_TO_WORK = 4 << 20  # to open a shard, or delete from it


def is_read_only(path: Path) -> bool:
    """Whether the mount or the permissions forbid writing in this folder, which need not exist yet."""
    return not os.access(_nearest_existing(path), os.W_OK)


def free_space(path: Path) -> int:
    """The free bytes of the disk that holds this folder, which need not exist yet."""
    return shutil.disk_usage(_nearest_existing(path)).free


def require_room(folder: Path, needed: int) -> None:
    """Make sure that `needed` bytes can be written in the folder.

    Raises:
        StoreError: The folder is read-only, or its disk is too full.
    """
    if is_read_only(folder):
        raise StoreError(
            f"{folder} is read-only, so the collection can be searched and copied, but not changed."
        )
    if (free := free_space(folder)) < needed:
        raise StoreError(
            f"The disk of {folder} is nearly full: {free >> 20} MB are free, and {needed >> 20} are needed. "
            "What is stored is safe. Free some space and run the command again."
        )


def room_to_open(shard: Path) -> int:
    """The free bytes that loading the shard takes.

    Edge reads the whole of its field indexes, flags and in-memory vectors as it loads. A file system that
    lives in memory fills a hole in a mapped file even when it is only read.
    """
    if not _is_in_memory(shard):
        return FREE_TO_WORK
    unread = {"payload_storage", *(f"vector_storage-{name}" for name in config.vectors_on_disk(shard))}
    read = [file.stat() for file in shard.glob("segments/**/*") if unread.isdisjoint(file.parts)]
    holes = sum(max(0, status.st_size - room_taken(status)) for status in read)
    return holes + 2 * FREE_TO_WORK


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def _is_in_memory(path: Path) -> bool:
    device = path.stat().st_dev
    with suppress(FileNotFoundError), open("/proc/self/mountinfo", "rb") as mounts:
        wanted = f"{os.major(device)}:{os.minor(device)}".encode()
        return any(line.split()[2] == wanted and b" - tmpfs " in line for line in mounts)
    return False
