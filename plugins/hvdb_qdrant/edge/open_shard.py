"""Opening a shard only if it is sound, and sealing it again as it is closed."""

import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from qdrant_edge import EdgeShard, UpdateOperation

from hvdb import progress
from hvdb.errors import DamageError, StoreError
from hvdb_qdrant.edge import config, disk, files, undo
from hvdb_qdrant.edge.checks import require_sound_shard
from hvdb_qdrant.edge.loading import load, working_copy
from hvdb_qdrant.edge.manifest import Manifest
from hvdb_qdrant.edge.marker import Trust
from hvdb_qdrant.edge.scratch import scratch_folder


class OpenShard:
    """A loaded shard. One whose disk is read-only or full is read through a temporary copy.

    Attributes:
        edge: Edge's handle.
        is_copy: Whether that is of a temporary copy, which must not be written to.
        vectors: The named vectors.
        without_good_graph: Those of a ball that have no graph yet, or one with too few links.
        listed_values: The distinct values by field and limit, as listed since the last write.

    Raises:
        DamageError: Files of the shard are missing or changed. They are left as they are.
        StoreError: Edge refuses the shard, or there is no room even for the copy.
    """

    edge: EdgeShard

    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self._trust = manifest, manifest.trust()
        self._folder = manifest.folder / "shard"
        self._has_read_lasting_files = False
        self.listed_values: dict[tuple[str, int], list[str]] = {}
        require_sound_shard(manifest)
        self._room_to_open = disk.room_to_open(self._folder)
        self.is_copy = disk.is_read_only(self._folder) or disk.free_space(self._folder) < self._room_to_open
        with ExitStack() as cleanup:
            if self.is_copy:
                self._load_copy(cleanup.enter_context(scratch_folder(Path(tempfile.gettempdir()))))
            else:
                self._load_in_place()
            self._cleanup = cleanup.pop_all()
        self._read_vectors()

    def require_original(self) -> None:
        """Raise a StoreError that says why, if a temporary copy is open."""
        if self.is_copy:
            disk.require_room(self._manifest.folder, self._room_to_open)
            raise StoreError(f"The disk of {self._manifest.folder} was full a moment ago. Try again.")

    def prepare_to_write(self, trust: Trust, *, moves_points: bool = False) -> None:
        """Set the marker for `trust`, which the coming writes must keep to.

        Args:
            trust: How much of the manifest holds during the writes.
            moves_points: Whether Edge may copy points out of its lasting files, as it does to change one.

        Raises:
            DamageError: A file that they may change or copy from is damaged. Sealing would hide that.
            StoreError: A temporary copy is open.
        """
        self.require_original()
        self.listed_values.clear()
        if moves_points and not self._has_read_lasting_files:
            require_sound_shard(self._manifest, files.is_lasting)
            self._has_read_lasting_files = True
        if trust < self._trust:
            require_sound_shard(self._manifest, lambda file: not files.is_lasting(file))
            self._set_trust(trust)

    def note_change(self) -> None:
        """Catch up after a change of indexes or named vectors, and guard the files again as far as can be."""
        self._read_vectors()
        if files.CONFIG in self._manifest.entries():
            self.edge.flush()
            self._manifest.note_change()
            self._set_trust(Trust.LASTING_FILES)
        else:  # it was never sealed, so there are no checksums to go by
            self._set_trust(Trust.SEGMENTS)

    def build_indexes(self) -> None:
        """Have Edge build the graphs that are due, each with the links that its distance needs."""
        self.prepare_to_write(Trust.DOCUMENTS, moves_points=True)
        if self.without_good_graph:
            self.edge.close()
            self.edge = load(self._folder, self._manifest.folder, config.with_ball_graphs(self._folder))
        self.edge.optimize()
        self.note_change()

    def change_vector(self, name: str, operation: UpdateOperation) -> None:
        """Add or drop a named vector. If that fails, the shard must be closed, to be loaded afresh."""
        self._flush_for_good()  # so that after a kill the log replays no older write for a namesake
        undo.prepare(self._folder, name)
        self.edge.update(operation)
        self.edge.flush()
        undo.discard(self._folder)
        self.note_change()

    def close(self) -> None:
        """Close the shard, and seal what was written."""
        was_written = not self.is_copy and self._trust < Trust.EVERYTHING and self._folder.exists()
        if not was_written or undo.is_pending(self._folder):
            self.edge.close()
            self._cleanup.close()
            return
        if disk.free_space(self._folder) >= disk.FREE_TO_WORK:
            self._flush_for_good()
        self.edge.flush()  # unlike `close`, it says when it fails
        self.edge.close()
        with suppress(DamageError):  # it is on record now, and the next use says so
            require_sound_shard(self._manifest)
            self._manifest.seal()

    def _flush_for_good(self) -> None:
        """Edge replays its last flushed write at each load, so let that be one that does nothing."""
        self.edge.update(UpdateOperation.delete_points([]))
        self.edge.flush()

    def _read_vectors(self) -> None:
        self.vectors = config.read_vectors(self._folder)
        self.without_good_graph = config.lacking_graph_settings(self._folder)

    def _set_trust(self, trust: Trust) -> None:
        self._manifest.set_trust(trust)
        self._trust = trust

    def _load_in_place(self) -> None:
        shutil.rmtree(self._folder / files.BUILD_FOLDER, ignore_errors=True)  # from a killed build
        if self._trust == Trust.NOTHING:
            self._load()
            self._manifest.start()
            self._trust = Trust.SEGMENTS
            return
        stamps = self._manifest.stamps()
        self._manifest.set_trust(min(self._trust, Trust.SEGMENTS))  # loading writes
        try:
            self._load()
        except StoreError:
            if not any(self._manifest.faults(self._trust, must_read=lambda file: False)):
                self._manifest.set_trust(self._trust)
            raise
        if self._trust == Trust.EVERYTHING:
            self._manifest.note_load(stamps)
            self._set_trust(Trust.EVERYTHING)
        else:
            self.note_change()

    def _load_copy(self, scratch: Path) -> None:
        original, self._folder = self._folder, scratch / "shard"
        with progress.task("Making a temporary copy to read"):
            working_copy(original, self._folder)
        disk.require_room(self._folder, disk.room_to_open(self._folder))
        self._load()

    def _load(self) -> None:
        self.edge = load(self._folder, self._manifest.folder)
