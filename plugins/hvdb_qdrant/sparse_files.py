"""Much of a shard is sparse files, whose length says little about the room that they take."""

import filecmp
import os
from pathlib import Path

from hvdb.errors import StoreError

_HOLE = bytes(4096)


def size_on_disk(folder: Path) -> int:
    sizes = (file.stat() for file in folder.rglob("*"))
    return sum(getattr(size, "st_blocks", size.st_size // 512) * 512 for size in sizes)


def copy_sparse(source: str, target: str) -> None:
    """Copy a file and read it back. `shutil` would fill the holes in."""
    with open(source, "rb") as reader, open(target, "wb") as writer:
        while chunk := reader.read(len(_HOLE)):
            if chunk == _HOLE:
                writer.seek(len(_HOLE), os.SEEK_CUR)
            else:
                writer.write(chunk)
        writer.truncate()
        os.fsync(writer.fileno())
    if not filecmp.cmp(source, target, shallow=False):
        raise StoreError(f"The copy of {source} reads back differently.")
