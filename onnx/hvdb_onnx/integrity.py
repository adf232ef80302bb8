"""Noticing damage in a folder of graphs. ONNX Runtime would run zeroed weights without a word."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import xxhash

from hvdb.files import cache_root, make_own_folder, write_atomically
from hvdb_onnx.migrations import find_damage_in_format_1

CHECKSUMS = "checksums.json"


def seal(folder: Path, *prefixes: str) -> None:
    """Force the files whose names start with one of the prefixes to the disk, and record their checksums."""
    checksums = {}
    for file in sorted(folder.iterdir()):
        if file.name.startswith(prefixes):
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
            checksums[file.name] = _checksum(file)
    write_atomically(folder / CHECKSUMS, json.dumps(checksums, indent=2).encode() + b"\n")


def find_damage(folder: Path, *prefixes: str, reread: bool = False) -> str | None:
    """Say what is wrong with the files whose names start with one of the prefixes, if anything is.

    Args:
        folder: A bundle, or a graph of lower precision.
        prefixes: Such as "image.onnx", for that graph and its weights.
        reread: Also read the files that were sound before, and have kept their size and times since.
    """
    files = sorted(file for file in folder.iterdir() if file.name.startswith((*prefixes, CHECKSUMS)))
    state = repr([(file.name, _size_and_times(file)) for file in files if file.exists()]).encode()
    stamp = cache_root() / "verified" / xxhash.xxh3_128_hexdigest(os.fsencode(repr((str(folder), prefixes))))
    with suppress(OSError):
        if not reread and stamp.read_bytes() == state:
            return None
    find = _compare_checksums if (folder / CHECKSUMS).exists() else find_damage_in_format_1
    damage = find(folder, prefixes)
    with suppress(OSError):  # a read-only cache costs time, and nothing else
        make_own_folder(stamp.parent)
        stamp.write_bytes(b"" if damage else state)
    return damage


def _size_and_times(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def _compare_checksums(folder: Path, prefixes: tuple[str, ...]) -> str | None:
    try:
        checksums = dict(json.loads((folder / CHECKSUMS).read_bytes()))
    except (ValueError, TypeError):
        return f"{CHECKSUMS} cannot be read"
    for name, expected in checksums.items():
        if not name.startswith(prefixes):
            continue
        if not (folder / name).is_file():
            return f"{name} is missing"
        if _checksum(folder / name) != expected:
            return f"{name} has changed since it was written"
    return None
