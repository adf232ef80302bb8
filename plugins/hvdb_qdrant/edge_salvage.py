"""Saving what can be trusted of a damaged collection. Nothing is deleted: damaged files are set aside.

A file that has a spare is put back. If others are damaged, a new shard is filled from each segment in turn,
which is read without its indexes and without its damaged vectors.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge
from qdrant_edge import EdgeShard, UpdateOperation

from hvdb import progress
from hvdb.errors import first_line
from hvdb.files import make_own_folder, staged_folder, write_atomically
from hvdb.ports import FieldKind, Layout, VectorSpec
from hvdb_qdrant import common, disk, edge_config, edge_files
from hvdb_qdrant.damage import FOREIGN, Fault, is_from_edge
from hvdb_qdrant.edge_audit import all_records, sound_vectors
from hvdb_qdrant.edge_files import described_vectors, read_json
from hvdb_qdrant.open_shard import working_copy
from hvdb_qdrant.seal import CONFIG, Seal, Trust
from hvdb_qdrant.sparse_files import copy_sparse, size_on_disk

_KIND_OF_INDEX: dict[str, Any] = {schema: kind for kind, schema in common.SCHEMA_TYPES.items()}


class Salvage:
    """The repair of one collection, whose shard is closed.

    Args:
        seal: The collection's seal.
        kept: A new folder for the damaged files.

    Attributes:
        has_losses: Whether a document or a segment's points could not be saved.
    """

    def __init__(self, seal: Seal, kept: Path) -> None:
        self.has_losses = False
        self._seal, self._kept = seal, kept
        self._shard, self._rebuilt = seal.folder / "shard", seal.folder / "rebuilt"

    def mend_files(self, faults: Sequence[Fault]) -> None:
        """Put spares and versions back, and set aside the documents that have no spare."""
        sealed = self._seal.entries()
        for fault in faults:
            path = self._seal.folder / fault.file
            spare = self._seal.spare(fault.file, sealed[fault.file]) if fault.file in sealed else None
            is_version = path.name == "version.info" and (path.parent / "segment.json").exists()
            if fault.problem == FOREIGN:
                self._set_aside(path)
            elif spare:
                self._set_aside(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                copy_sparse(spare, path)
            elif is_version:
                write_atomically(path, edge_files.SEGMENT_VERSION.encode())
            elif fault.file.startswith("documents/"):
                self._set_aside(path)
                self._seal.forget(fault.file)
                self.has_losses = True

    def rebuild(self, faults: Sequence[Fault]) -> None:
        """Replace the shard with a new one that holds the points that the faults have not touched.

        Raises:
            StoreError: The disk has no room for it.
        """
        if self._rebuilt.exists():  # a repair was killed just before its end, and what it lost is not known
            self.has_losses = True
        else:
            disk.require_room(self._seal.folder, 3 * size_on_disk(self._shard) + 2 * disk.FREE_TO_GROW)
            with staged_folder(self._rebuilt) as staging:
                self._fill(staging, [self._seal.folder / fault.file for fault in faults])
        self._set_aside(self._shard)
        if any(self._rebuilt.iterdir()):
            self._rebuilt.rename(self._shard)
        else:  # not even its vectors' names are left
            self._rebuilt.rmdir()
            self._seal.discard()

    def _set_aside(self, path: Path) -> None:
        target = make_own_folder(self._kept) / path.relative_to(self._seal.folder)
        if path.exists():
            if target.exists():  # single files were set aside before the whole shard
                target = target.with_name(f"whole-{target.name}")
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)

    def _fill(self, staging: Path, damaged: list[Path]) -> None:
        segments = sorted(edge_files.segments(self._shard), key=_last_operation)  # the newest copy wins
        specs, layout = self._settings(segments, damaged)
        in_segments = [path for path in damaged if path.is_relative_to(self._shard / "segments")]
        if not specs or not all(any(map(path.is_relative_to, segments)) for path in in_segments):
            self.has_losses = True  # a whole segment is gone
        if not specs:
            return
        with closing(EdgeShard.create(str(staging), edge_config.shard_config(specs, layout))) as shard:
            for segment in segments:
                try:
                    for points in _trusted_points(segment, specs, damaged, staging / ".reading"):
                        shard.update(UpdateOperation.upsert_points(points))
                        shard.flush()
                except _UnreadableError as error:
                    self.has_losses = True
                    progress.log.warning("Points of the segment %s are lost: %s.", segment.name, error)
            for key, kind in _field_indexes(segments).items():
                shard.update(UpdateOperation.create_field_index(key, edge_config.field_index(kind)[1]))
            shard.flush()

    def _settings(self, segments: list[Path], damaged: list[Path]) -> tuple[dict[str, VectorSpec], Layout]:
        """The named vectors come from the shard's description if it is sound, and else from the segments'."""
        entry = self._seal.entries(Trust.EVERYTHING).get(CONFIG)
        spare = self._seal.spare(CONFIG, entry) if entry else None
        files = [self._seal.folder / CONFIG, *(segment / "segment.json" for segment in segments)]
        sound = [file for file in files if file not in damaged] + ([spare] if spare else [])
        descriptions = [each for each in map(read_json, sound) if described_vectors(each)]
        if not descriptions:
            return {}, Layout()
        settings = [*descriptions, *described_vectors(descriptions[0]).values()]
        quantizations = [kind for each in settings for kind in each.get("quantization_config") or ()]
        return edge_config.vector_specs(descriptions[0]), Layout(quantization=next(iter(quantizations), None))


class _UnreadableError(Exception):
    """A segment's points cannot be read, or cannot be trusted."""


def _trusted_points(
    segment: Path, specs: dict[str, VectorSpec], damaged: list[Path], scratch: Path
) -> Iterator[list[edge.Point]]:
    harmed = [path.relative_to(segment) for path in damaged if path.is_relative_to(segment)]
    harmed = [path for path in harmed if not _is_derived(path)]
    lost_parts = {path.parts[0] if path.parts else "." for path in harmed}
    if vital := [part for part in lost_parts if not part.startswith("vector_storage")]:
        raise _UnreadableError(f"{vital[0]} is damaged")
    if not edge_files.is_finished(segment) or not edge_files.mapped_ids(segment):
        return
    try:
        copy = scratch / "segments" / segment.name
        working_copy(segment, copy)
        names = [name for name in _strip(copy, lost_parts) if name in specs]
        with closing(EdgeShard.load(str(scratch))) as source:
            for records in all_records(source, names):
                yield [edge.Point(each.id, sound_vectors(each, specs)[0], each.payload) for each in records]
    except BaseException as error:
        if not is_from_edge(error):
            raise
        raise _UnreadableError(first_line(error)) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _is_derived(file: Path) -> bool:
    """Whether a file of a segment can be made again from its points."""
    return file.as_posix().startswith(("payload_index", "vector_index")) or "quantized" in file.as_posix()


def _strip(segment: Path, lost_parts: set[str]) -> list[str]:
    """Take the indexes and the lost vectors out of a segment's copy. Return the vectors that are left."""
    for path in list(segment.rglob("*")):
        inside = path.relative_to(segment)
        if (_is_derived(inside) or inside.parts[0] in lost_parts) and not path.is_dir():
            path.unlink()
    description = read_json(segment / "segment.json")
    left = []
    for name, vector in described_vectors(description).items():
        vector.update(index={"type": "plain", "options": {}}, quantization_config=None)
        if f"vector_storage-{name}" not in lost_parts:
            left.append(name)
        elif edge_files.is_frozen(segment):  # Edge makes the other kind of storage anew by itself
            edge_files.write_blank_matrix(segment, name, vector)
    (segment / "segment.json").write_text(json.dumps(description))
    return left


def _last_operation(segment: Path) -> int:
    match read_json(segment / "segment.json"):
        case {"version": int(version)}:
            return version
    return 0


def _field_indexes(segments: list[Path]) -> dict[str, FieldKind]:
    kinds = {}
    for segment in segments:
        with suppress(TypeError, KeyError):  # the file is garbled
            for key, index in read_json(segment / "payload_index/config.json")["indexed_fields"].items():
                kinds[key] = _KIND_OF_INDEX[index["type"]]
    return kinds
