"""Much of a shard is sparse files, whose length says little about the room that they take."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import xxhash

from hvdb.errors import StoreError

_BLOCK = 64 << 10
_ZEROS = bytes(_BLOCK)


def room_taken(status: os.stat_result) -> int:
    """The bytes of the disk that a file takes."""
    return getattr(status, "st_blocks", status.st_size // 512) * 512


def size_on_disk(folder: Path) -> int:
    """The bytes of the disk that a folder's files take."""
    return sum(room_taken(file.stat()) for file in folder.rglob("*"))


def is_blank(file: Path) -> bool:
    """Whether the file holds nothing but zeros."""
    return next(_blocks_with_data(file), None) is None


def digest(file: Path) -> str:
    """A hash of the file's content, which is the same whether its zeros are holes or not."""
    hasher = xxhash.xxh3_128(os.path.getsize(file).to_bytes(8))
    for offset, block in _blocks_with_data(file):
        hasher.update(offset.to_bytes(8))
        hasher.update(block)
    return hasher.hexdigest()


def digest_of_zeros(size: int) -> str:
    """What `digest` gives for a blank file of that length."""
    return xxhash.xxh3_128_hexdigest(size.to_bytes(8))


def copy_holes_too(source: Path, target: Path) -> None:
    """Copy a file for passing use. `shutil` would fill the holes in."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target, "wb") as writer:
        for offset, block in _blocks_with_data(source):
            writer.seek(offset)
            writer.write(block.rstrip(b"\0"))
        writer.truncate(os.path.getsize(source))


def link_or_copy(source: Path, target: Path, link: Callable[[Path, Path], None]) -> None:
    """Make `target` a link of the given kind, or a copy where the system allows none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        link(target, source)
    except OSError:
        copy_holes_too(source, target)


def copy_sparse(source: Path, target: Path) -> None:
    """Copy a file to keep, and read it back.

    Raises:
        StoreError: The copy differs from the source.
    """
    copy_holes_too(source, target)
    with open(target, "r+b") as written:
        os.fsync(written.fileno())
    if digest(source) != digest(target):
        raise StoreError(f"The copy of {source} reads back differently.")


def copy_folder(source: Path, target: Path) -> None:
    """Copy a folder's files to keep. The copies are writable, whatever the source's permissions."""
    for path in source.rglob("*"):
        copy = target / path.relative_to(source)
        if path.is_dir():
            copy.mkdir()
        else:
            copy_sparse(path, copy)


def _blocks_with_data(file: Path) -> Iterator[tuple[int, bytes]]:
    """Each aligned block that is not all zeros, with its offset."""
    with open(file, "rb", buffering=0) as reader:
        offset = 0
        while (start := _next_data(reader.fileno(), offset)) is not None:
            offset = reader.seek(start - start % _BLOCK)
            if not (block := reader.read(_BLOCK)):
                return
            if not _ZEROS.startswith(block):
                yield offset, block
            offset += _BLOCK


def _next_data(descriptor: int, offset: int) -> int | None:
    """Where the hole at `offset` ends, if there is one. None if it runs to the end of the file."""
    if not hasattr(os, "SEEK_DATA"):
        return offset
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA)
    except OSError as error:
        return None if error.errno == errno.ENXIO else offset
