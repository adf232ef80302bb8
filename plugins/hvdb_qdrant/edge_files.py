"""The few of Edge's own file formats that tell whether a shard is whole."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

SEGMENT_VERSION = "0.6.0"  # what Edge 0.9 writes in version.info

# By the byte that starts a record: the length of its id, and whether a slot's number follows.
_LOGGED_RECORDS = {1: (8, True), 2: (16, True), 3: (8, False), 4: (16, False)}
_FROZEN_RECORDS = {0: (8, True), 1: (16, True)}


def read_json(file: Path) -> Any:
    """The file's content, or None if it is missing or not JSON."""
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def described_vectors(description: Any) -> dict[str, Any]:
    """The named vectors in the content of edge_config.json or a segment.json. Empty if that is garbled."""
    match description:
        case {"vectors": dict(vectors)} | {"config": {"vector_data": dict(vectors)}}:
            return vectors
    return {}


def segments(shard: Path) -> list[Path]:
    """The folders that Edge takes for segments."""
    return sorted(each for each in shard.glob("segments/[!.]*/") if each.suffix != ".deleted")


def is_finished(segment: Path) -> bool:
    """Edge writes a segment's version last, and deletes a segment that has none."""
    file = segment / "version.info"
    return file.is_file() and bool(re.fullmatch(rb"\d+\.\d+\.\d+\s*", file.read_bytes()))


def is_frozen(segment: Path) -> bool:
    """Whether an index build made the segment. No point is added to such a one."""
    return any(segment.glob("id_tracker.*"))


def id_file(segment: Path, part: str) -> Path:
    """The segment's file of "mappings" from ids to slots, or of each slot's "versions"."""
    return segment / f"{'' if is_frozen(segment) else 'mutable_'}id_tracker.{part}"


def mapped_ids(segment: Path) -> list[bytes]:
    """The id that each slot was given, as far as the mappings can be read. Deleted points count too."""
    file, frozen = id_file(segment, "mappings"), is_frozen(segment)
    data = file.read_bytes() if file.exists() else b""
    records, offset = (_FROZEN_RECORDS, 8) if frozen else (_LOGGED_RECORDS, 0)
    ids = []
    while offset < len(data) and data[offset] in records:
        id_length, has_slot = records[data[offset]]
        start, offset = offset + 1, offset + 1 + id_length + 4 * has_slot
        if has_slot and offset <= len(data):
            ids.append(data[start : start + id_length])
    return ids[: int.from_bytes(data[:8], "little")] if frozen else ids


def slot_count(segment: Path) -> int:
    """How many points the segment has finished storing. Deleted points count too."""
    versions = id_file(segment, "versions")
    return versions.stat().st_size // 8 if versions.exists() else 0


def row_bytes(vector: Any) -> int:
    """The room that one value of a described vector takes."""
    return int(vector["size"]) * np.dtype(vector.get("datatype") or "float32").itemsize


def write_blank_matrix(segment: Path, name: str, vector: Any) -> None:
    """Give a frozen segment zeros for a lost vector, without which Edge would not load its points."""
    storage = segment / f"vector_storage-{name}"
    storage.mkdir(exist_ok=True)
    with (storage / "matrix.dat").open("wb") as matrix:
        matrix.write(b"data")
        matrix.truncate(matrix.tell() + slot_count(segment) * row_bytes(vector))


def last_logged_operation(shard: Path) -> int:
    """The number of the last operation in the write-ahead log. They start at 0."""
    closed = {int(file.name.removeprefix("closed-")): file for file in shard.glob("wal/closed-*[0-9]")}
    first = max(closed, default=0)
    files = [*([closed[first]] if closed else []), *shard.glob("wal/open-*[0-9]")]
    return first + sum(map(_count_log_entries, files)) - 1


def _count_log_entries(file: Path) -> int:
    """After a header, each entry is its length, its data, padding to a multiple of 8, and a checksum."""
    count, size = 0, file.stat().st_size
    with file.open("rb") as reader:
        reader.seek(8)
        while 0 < (length := int.from_bytes(reader.read(8), "little")) <= size - reader.tell():
            reader.seek(length + (4 - length) % 8 + 4, os.SEEK_CUR)
            count += 1
    return count
