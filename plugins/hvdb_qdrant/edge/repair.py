"""Saving what can be trusted of a damaged collection. Nothing is deleted: damaged files are set aside.

A file that has a spare is put back. A segment with any other fault is left out whole, and a new shard is
filled with the points that Edge reads from the rest.
"""

import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import qdrant_edge as edge
from qdrant_edge import EdgeShard, UpdateOperation

from hvdb import progress
from hvdb.files import make_own_folder
from hvdb_qdrant.edge import config, disk, files
from hvdb_qdrant.edge.checks import every_file, visible_faults
from hvdb_qdrant.edge.damage import FOREIGN, Fault, clear_record, recorded_faults
from hvdb_qdrant.edge.loading import load, working_copy
from hvdb_qdrant.edge.manifest import Manifest
from hvdb_qdrant.edge.marker import Trust
from hvdb_qdrant.edge.scratch import scratch_folder
from hvdb_qdrant.edge.sparse_files import copy_sparse, size_on_disk

_BATCH = 512


class Repair:
    """The repair of one collection, whose shard is closed.

    Args:
        manifest: The collection's manifest.
        kept: A new folder for the damaged files.

    Attributes:
        has_losses: Whether a document or a segment's points could not be saved.
        is_rebuilt: Whether there is a new shard, which has no search index yet.
    """

    def __init__(self, manifest: Manifest, kept: Path) -> None:
        self.has_losses = self.is_rebuilt = False
        self._manifest, self._kept, self._folder = manifest, kept, manifest.folder
        self._shard, self._rebuilt = self._folder / "shard", self._folder / "rebuilt"

    def run(self) -> None:
        """Mend what is damaged, and take it off the record.

        Raises:
            StoreError: The disk has no room for a new shard, or Edge refuses the sound segments.
        """
        if self._shard.exists():  # what a killed repair made of it may be out of date
            shutil.rmtree(self._rebuilt, ignore_errors=True)
        left = [fault for fault in self._faults() if not self._mend(fault)]
        if left:
            with progress.task("Saving the sound points"):
                self._rebuild(left)
        clear_record(self._folder)

    def _faults(self) -> list[Fault]:
        """The record is needed only without a manifest. With one, a file that was put back is sound again."""
        faults = visible_faults(self._manifest, every_file)
        return faults if self._manifest.trust() else faults + recorded_faults(self._folder)

    def _mend(self, fault: Fault) -> bool:
        """Deal with a fault that needs no new shard. False if it does."""
        path = self._folder / fault.file
        if fault.problem == FOREIGN:
            self._set_aside(path)
        elif spare := self._manifest.spare(fault.file):
            self._set_aside(path)
            copy_sparse(spare, path)
        elif fault.is_in_document:
            self._set_aside(path)
            self._manifest.forget(fault.file)
            self.has_losses = True
        else:
            return False
        return True

    def _rebuild(self, faults: Sequence[Fault]) -> None:
        if self._rebuilt.exists():  # a repair was killed just before its end, and what it lost is not known
            self.has_losses = True
        else:
            disk.require_room(self._folder, 3 * size_on_disk(self._shard) + 2 * disk.FREE_TO_GROW)
            with scratch_folder(self._folder.parent) as scratch:  # nothing has moved yet if Edge refuses
                working_copy(self._shard, scratch / "old", without=self._left_out(faults))
                self._fill(scratch / "new", scratch / "old")
                (scratch / "new").rename(self._rebuilt)
        self._set_aside(self._shard)
        self._manifest.forget_shard()
        self.is_rebuilt = any(self._rebuilt.iterdir())
        if self.is_rebuilt:
            self._rebuilt.rename(self._shard)
        else:  # not even its vectors' names are left
            self._rebuilt.rmdir()
            self._manifest.discard()

    def _left_out(self, faults: Sequence[Fault]) -> list[Path]:
        """The damaged segments, log or configuration, each as a whole."""
        parts = []
        for fault in faults:
            is_in_segments = fault.file.startswith(files.SEGMENTS)
            parts.append(self._folder.joinpath(*fault.file.split("/")[: 3 if is_in_segments else 2]))
            # The log of a sealed shard holds nothing that its segments lack.
            is_needed_log = fault.file.startswith(files.LOG) and self._manifest.trust() < Trust.EVERYTHING
            self.has_losses |= is_in_segments or is_needed_log
        return parts

    def _fill(self, new: Path, old: Path) -> None:
        new.mkdir()
        if files.segments(old) or config.read_vectors(old):
            with closing(load(old, self._folder)) as source:
                settings = config.shard_config(config.read_vectors(old), config.read_layout(old))
                with closing(EdgeShard.create(str(new), settings)) as target:
                    _copy_points(source, target)

    def _set_aside(self, path: Path) -> None:
        target = make_own_folder(self._kept) / path.relative_to(self._folder)
        if path.exists():
            if target.exists():  # single files were set aside before the whole shard
                target = target.with_name(f"whole-{target.name}")
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)


def _copy_points(source: EdgeShard, target: EdgeShard) -> None:
    """With their payloads, their vectors and the indexes of their fields."""
    offset = None
    while True:
        records, offset = source.scroll(edge.ScrollRequest(offset, _BATCH, None, True, True))
        points = [edge.Point(each.id, each.vector or {}, each.payload) for each in records]
        target.update(UpdateOperation.upsert_points(points))
        target.flush()
        if offset is None:
            break
    for key, index in source.info().payload_schema.items():
        target.update(UpdateOperation.create_field_index(key, index.params or index.data_type))
    target.flush()
