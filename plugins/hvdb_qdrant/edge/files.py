"""All that hvdb knows of the names of Edge's files. Paths start at the collection's folder.

A name that is not known here is taken for a file that any write may change, which is always safe.
"""

import re
from pathlib import Path

CONFIG = "shard/edge_config.json"
LOG = "shard/wal"
SEGMENTS = "shard/segments"
BUILD_FOLDER = "temp_segments"

_LASTING = re.compile(r"shard/.*/(version\.info|id_tracker\.mappings|matrix\.dat|(?!deleted)[^/]*\.bin)")
_GROWING = re.compile(
    r"shard/.*/(page_\d+\.dat|chunk_\d+\.mmap|tracker\.dat|quantized\.data|.*id_tracker\.[mv].*)"
)
_WORTH_A_SPARE = re.compile(
    r"documents/.*|shard/edge_config\.json|shard/segments/[^/]+/"
    r"([^/]+|payload_index/config\.json|payload_storage/(?!page_).*|vector_storage.*(config|status|deleted).*)"
)
_LOADED_IF_PRESENT = re.compile(r"shard/wal/(open|closed)-\d+|shard/segments/[^./]+(?=/version\.info$)")


def is_lasting(file: str) -> bool:
    """Whether Edge never writes to the file once it is made. A write need not read such a file again."""
    return bool(_LASTING.fullmatch(file))


def holds_ids(file: str) -> bool:
    """Whether the file lists a segment's points. The first load after a write finishes deletions there."""
    return "id_tracker." in file


def only_grows(file: str) -> bool:
    """Whether writing points never removes, shortens or wipes the file."""
    return bool(_GROWING.fullmatch(file))


def is_worth_a_spare(file: str) -> bool:
    """Whether the file is small, and a whole segment or document would be lost with it."""
    return bool(_WORTH_A_SPARE.fullmatch(file))


def loaded_with(file: str) -> str | None:
    """The piece of the log or the segment that Edge loads just because this file is there, if any."""
    match = _LOADED_IF_PRESENT.match(file)
    return match[0] if match else None


def is_scrap(folder_name: str) -> bool:
    """Whether Edge ignores a folder of this name, or deletes it."""
    return folder_name == BUILD_FOLDER or folder_name.endswith(".deleted")


def segments(shard: Path) -> list[Path]:
    """The folders that Edge takes for segments."""
    return sorted(each for each in shard.glob("segments/[!.]*/") if not is_scrap(each.name))


def descriptions(shard: Path) -> list[Path]:
    """The files that list the shard's named vectors."""
    return [shard / "edge_config.json", *(segment / "segment.json" for segment in segments(shard))]


def of_vector(shard: Path, name: str) -> list[Path]:
    """The files that hold one named vector and its graph."""
    folders = [each / f"vector_{part}-{name}" for each in segments(shard) for part in ("storage", "index")]
    return [file for folder in folders for file in under(folder)]


def under(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def is_finished(segment: Path) -> bool:
    """Edge writes a segment's version last, and deletes a segment that has none."""
    return (segment / "version.info").exists()
