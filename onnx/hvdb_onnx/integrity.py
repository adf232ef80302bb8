"""Noticing damage in a folder of graphs. ONNX Runtime would run zeroed weights without a word."""

import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from hvdb.files import cache_root, make_own_folder, write_atomically

CHECKSUMS = "checksums.json"
_READ_BYTES = 1 << 20
_SUSPECT_ZEROS = 1 << 16  # bytes in a row, or all of a smaller matrix: training leaves neither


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
    is_sealed = (folder / CHECKSUMS).exists()
    damage = _compare_checksums(folder, prefixes) if is_sealed else _inspect(folder, prefixes)
    with suppress(OSError):  # a read-only cache costs time, and nothing else
        make_own_folder(stamp.parent)
        stamp.write_bytes(b"" if damage else state)
    return damage


def _size_and_times(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _checksum(file: Path) -> str:
    digest = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(_READ_BYTES):
            digest.update(block)
    return digest.hexdigest()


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


def _inspect(folder: Path, prefixes: tuple[str, ...]) -> str | None:
    """For a bundle without checksums. What a crash or a full disk leaves still shows in its files."""
    for file in sorted(folder.iterdir()):
        if not file.name.startswith(prefixes):
            continue
        try:
            if file.suffix == ".json":
                json.loads(file.read_bytes())
            elif file.suffix == ".onnx" and _has_zeroed_weights(file):
                return f"the weights of {file.name} are partly zeroed"
        except Exception:  # each parser has errors of its own
            return f"{file.name} or its data is cut short or unreadable"
    return None


def _has_zeroed_weights(graph: Path) -> bool:
    import onnx_ir

    for initializer in onnx_ir.load(graph).graph.initializers.values():
        tensor = initializer.const_value
        assert tensor is not None
        content = np.frombuffer(tensor.tobytes(), np.uint8)
        if len(content) != tensor.nbytes:
            raise EOFError
        is_matrix = sum(length > 1 for length in tensor.shape.numpy()) > 1
        if not (is_matrix and isinstance(tensor, onnx_ir.ExternalTensor)):
            continue  # a bias may well be zero
        block = min(_SUSPECT_ZEROS, len(content))
        whole_blocks = content[: len(content) - len(content) % block].reshape(-1, block)
        if not whole_blocks.any(axis=1).all():
            return True
    return False
