"""Checking a shard that has no seal to go by: do its files agree with each other?

Edge takes many a missing file for an empty one. Every rule here holds at any moment at which a writer can be
killed, because Edge flushes a segment's ids first, then its data, and its points' versions last.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hvdb_qdrant import edge_files
from hvdb_qdrant.damage import MISSING, UNREADABLE, Fault
from hvdb_qdrant.edge_files import described_vectors, read_json
from hvdb_qdrant.sparse_files import is_blank


def structural_faults(shard: Path) -> list[Fault]:
    """The files of the shard that cannot be as Edge left them."""
    return [
        Fault(file.relative_to(shard.parent).as_posix(), UNREADABLE if file.exists() else MISSING)
        for file in dict.fromkeys(_bad_files(shard))
    ]


def _bad_files(shard: Path) -> Iterator[Path]:
    if not shard.exists():
        yield shard
        return
    if not described_vectors(read_json(shard / "edge_config.json")):
        yield shard / "edge_config.json"
    segments = edge_files.segments(shard)
    if not segments:
        yield shard / "segments"
    finished = list(filter(edge_files.is_finished, segments))
    last_logged = edge_files.last_logged_operation(shard)
    acknowledged = (read_json(shard / "wal/first-index") or {}).get("ack_index", -1)
    for segment in segments:
        if segment not in finished:
            if finished and _is_leftover(segment, finished):
                continue
            yield segment / "version.info"
        description = read_json(segment / "segment.json")
        if not described_vectors(description):
            yield segment / "segment.json"
            continue
        if (description.get("version") or -1) > last_logged:  # Edge would ignore new writes as old ones
            yield shard / "wal"
        yield from _bad_segment_files(segment, description, is_flushed=last_logged <= acknowledged)


def _is_leftover(segment: Path, finished: list[Path]) -> bool:
    """Whether a segment that lacks its version is new and empty, or an index build's copy of others."""
    if (segment / "version.info").exists():
        return False
    ids = set(edge_files.mapped_ids(segment))
    if not ids:
        return not _has_data(segment / "payload_storage/page_0.dat")
    for other in finished:
        ids.difference_update(edge_files.mapped_ids(other))
    return edge_files.is_frozen(segment) and not ids


def _bad_segment_files(segment: Path, description: Any, *, is_flushed: bool) -> Iterator[Path]:
    mappings, versions = (edge_files.id_file(segment, part) for part in ("mappings", "versions"))
    mapped, slots = len(edge_files.mapped_ids(segment)), _size(versions) // 8
    is_frozen = edge_files.is_frozen(segment)
    if mapped < slots:
        yield mappings
    if mapped > slots and (is_flushed or is_frozen):
        yield versions
    if is_frozen and 8 * _size(segment / "id_tracker.deleted") < slots:
        yield segment / "id_tracker.deleted"
    if not mapped and not slots and is_flushed and _has_data(segment / "payload_storage/tracker.dat"):
        yield mappings
    if slots:
        yield from _bad_payload_files(segment / "payload_storage", slots)
        for name, vector in described_vectors(description).items():
            yield from _bad_vector_files(segment / f"vector_storage-{name}", vector, slots)


def _bad_payload_files(storage: Path, slots: int) -> Iterator[Path]:
    config = read_json(storage / "config.json")
    if not config:
        yield storage / "config.json"
        return
    if _size(storage / "tracker.dat") < 16 * slots or is_blank(storage / "tracker.dat"):
        yield storage / "tracker.dat"
    if not _has_data(storage / "page_0.dat"):
        yield storage / "page_0.dat"
    yield from (page for page in storage.glob("page_*.dat") if _size(page) != config["page_size_bytes"])


def _bad_vector_files(storage: Path, vector: Any, slots: int) -> Iterator[Path]:
    row_bytes = vector["size"] * np.dtype(vector.get("datatype") or "float32").itemsize
    if not vector["storage_type"].endswith("ChunkedMmap"):
        if _size(storage / "matrix.dat") < slots * row_bytes or is_blank(storage / "matrix.dat"):
            yield storage / "matrix.dat"
        if not _has_data(storage / "deleted.dat"):  # it starts with a header
            yield storage / "deleted.dat"
        return
    # A vector that was added later has no rows until a point gets it, or the shard is next loaded.
    was_added_later = vector["storage_type"].startswith("InRam")
    status, config = storage / "vectors/status.dat", read_json(storage / "vectors/config.json")
    rows = int.from_bytes(status.read_bytes(), "little") if status.exists() else 0
    if rows < slots and not was_added_later:
        yield status
    if rows and not config:
        yield storage / "vectors/config.json"
    elif rows:
        for number in range(-(-rows // config["chunk_size_vectors"])):
            chunk = storage / f"vectors/chunk_{number}.mmap"
            if _size(chunk) < config["chunk_size_bytes"] or (is_blank(chunk) and not was_added_later):
                yield chunk


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _has_data(file: Path) -> bool:
    return file.exists() and not is_blank(file)
