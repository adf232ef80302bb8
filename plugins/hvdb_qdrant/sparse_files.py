"""Much of a shard is sparse files, whose length says little about the room that they take."""

import os
from pathlib import Path

_HOLE = bytes(4096)


def size_on_disk(folder: Path) -> int:
    sizes = (file.stat() for file in folder.rglob("*"))
    return sum(getattr(size, "st_blocks", size.st_size // 512) * 512 for size in sizes)


def copy_sparse(source: str, target: str) -> None:
    """`shutil` would fill the holes in."""
    with open(source, "rb") as reader, open(target, "wb") as writer:
        while chunk := reader.read(len(_HOLE)):
            if chunk == _HOLE:
                writer.seek(len(_HOLE), os.SEEK_CUR)
            else:
                writer.write(chunk)
        writer.truncate()
        os.fsync(writer.fileno())
