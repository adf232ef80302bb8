"""Checking a shard that has no seal to go by: do its files agree with each other?

Edge takes many a missing file for an empty one. Every rule here holds at any moment at which a writer can be
killed, because Edge flushes a segment's ids first, then its data, and its points' versions last.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hvdb_qdrant import edge_files
from hvdb_qdrant.damage import MISSING, UNREADABLE, Fault
from hvdb_qdrant.edge_files import described_vectors, read_json
from hvdb_qdrant.sparse_files import is_blank

_SMALLEST_TRACKER, _TRACKER_HEADER = 1 << 20, 4
_ONE_ENTRY = 64  # bytes: an index of one point can be all zeros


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
    mapped, slots = len(edge_files.mapped_ids(segment)), edge_files.slot_count(segment)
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
        yield from _bad_payload_files(segment / "payload_storage", is_flushed=is_flushed)
        yield from _bad_field_index_files(segment / "payload_index")
        for name, vector in described_vectors(description).items():
            yield from _bad_vector_files(segment / f"vector_storage-{name}", vector, slots)


def _bad_payload_files(storage: Path, *, is_flushed: bool) -> Iterator[Path]:
    """Payloads lie in pages. The tracker points at each, and the bitmask tells which room is taken."""
    config = read_json(storage / "config.json")
    if not config:
        yield storage / "config.json"
        return
    tracker, first_page = storage / "tracker.dat", storage / "page_0.dat"
    must_point = is_flushed and _has_data(storage / "bitmask.dat")
    if _size(tracker) < _SMALLEST_TRACKER or (must_point and is_blank(tracker)):
        yield tracker
    if not first_page.exists() or _is_wiped(first_page):
        yield first_page
    yield from (page for page in storage.glob("page_*.dat") if _size(page) != config["page_size_bytes"])


def _bad_field_index_files(indexes: Path) -> Iterator[Path]:
    """Edge makes a missing index anew, but takes one of zeros for an index of no points."""
    yield from filter(_is_wiped, indexes.glob("*/page_0.dat"))
    for name in ("data.bin", "point_to_values.bin"):
        yield from (file for file in indexes.glob(f"*/{name}") if _size(file) > _ONE_ENTRY and is_blank(file))


def _is_wiped(first_page: Path) -> bool:
    """Whether the page is blank, though its tracker points into it. Edge never clears a page."""
    tracker = first_page.with_name("tracker.dat")
    return (
        is_blank(first_page)
        and tracker.exists()
        and bool(tracker.read_bytes()[_TRACKER_HEADER:].strip(b"\0"))
    )


def _bad_vector_files(storage: Path, vector: Any, slots: int) -> Iterator[Path]:
    if not vector["storage_type"].endswith("ChunkedMmap"):
        if _size(storage / "matrix.dat") < slots * edge_files.row_bytes(vector) or is_blank(
            storage / "matrix.dat"
        ):
            yield storage / "matrix.dat"
        elif (quantized := storage / "quantized.data").exists() and _is_bad_quantized(
            quantized, vector, slots
        ):
            yield quantized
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


def _is_bad_quantized(file: Path, vector: Any, slots: int) -> bool:
    bits = 8 if "scalar" in (vector.get("quantization_config") or ()) else 1
    if 8 * _size(file) < slots * vector["size"] * bits:
        return True
    # A vector that no point has yet is all zeros after the matrix's header, and so are its codes.
    with file.with_name("matrix.dat").open("rb") as matrix:
        has_values = bool(matrix.read(1 << 16)[len(b"data") :].strip(b"\0"))
    return has_values and is_blank(file)


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _has_data(file: Path) -> bool:
    return file.exists() and not is_blank(file)
