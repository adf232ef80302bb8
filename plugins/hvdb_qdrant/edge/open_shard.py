"""Opening a shard only if it is sound, and sealing it again as it is closed."""

import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from qdrant_edge import UpdateOperation

from hvdb import progress
from hvdb.errors import DamageError, StoreError
from hvdb_qdrant.edge import config, disk, files
from hvdb_qdrant.edge.checks import require_sound_shard
from hvdb_qdrant.edge.loading import load, working_copy
from hvdb_qdrant.edge.manifest import Manifest
from hvdb_qdrant.edge.marker import Trust


class OpenShard:
    """A loaded shard. One whose disk is read-only or full is read through a temporary copy.

    Attributes:
        edge: Edge's handle.
        vectors: The named vectors.
        without_good_graph: Those of a ball that have no graph yet, or one with too few links.

    Raises:
        DamageError: Files of the shard are missing or changed. They are left as they are.
        StoreError: Edge refuses the shard, or there is no room even for the copy.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self._trust = manifest, manifest.trust()
        self._folder = manifest.folder / "shard"
        self._scratch: Path | None = None
        require_sound_shard(manifest)
        self._room_to_open = disk.room_to_open(self._folder)
        with ExitStack() as on_failure:
            on_failure.callback(self._remove_scratch)
            if disk.is_read_only(self._folder) or disk.free_space(self._folder) < self._room_to_open:
                self._load_copy()
            else:
                self._load_in_place()
            on_failure.pop_all()
        self._read_vectors()

    @property
    def is_copy(self) -> bool:
        """Whether a temporary copy is open, which must not be written to."""
        return self._scratch is not None

    def require_original(self) -> None:
        """Refuse to write to a temporary copy.

        Raises:
            StoreError: The disk is read-only, or was too full to load the shard from.
        """
        if self.is_copy:
            disk.require_room(self._manifest.folder, self._room_to_open)
            raise StoreError(f"The disk of {self._manifest.folder} was full a moment ago. Try again.")

    def prepare_to_write(self, trust: Trust) -> None:
        """Set the marker for `trust`, which the coming writes must keep to.

        Raises:
            DamageError: A file that they may change is damaged. Sealing it afterwards would hide that.
            StoreError: A temporary copy is open.
        """
        self.require_original()
        if trust < self._trust:
            is_build = trust == Trust.DOCUMENTS  # which copies even the lasting files into new ones
            require_sound_shard(self._manifest, lambda file: is_build or not files.is_lasting(file))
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
        self.prepare_to_write(Trust.DOCUMENTS)
        if self.without_good_graph:
            self.edge.close()
            self.edge = load(
                self._folder, self._trust, self._manifest.folder, config.with_ball_graphs(self._folder)
            )
        self.edge.optimize()
        self.note_change()

    def flush_for_good(self) -> None:
        """Edge replays its last flushed write at each load, so let that be one that does nothing."""
        self.edge.update(UpdateOperation.delete_points([]))
        self.edge.flush()

    def close(self) -> None:
        """Close the shard, and seal what was written."""
        if self._scratch or self._trust == Trust.EVERYTHING or not self._folder.exists():
            self.edge.close()
            self._remove_scratch()
            return
        if disk.free_space(self._folder) >= disk.FREE_TO_WORK:
            self.flush_for_good()
        self.edge.flush()  # unlike `close`, it says when it fails
        self.edge.close()
        with suppress(DamageError):  # it is on record now, and the next use says so
            require_sound_shard(self._manifest)
            self._manifest.seal()

    def _read_vectors(self) -> None:
        self.vectors = config.read_vectors(self._folder)
        self.without_good_graph = config.lacking_graph_settings(self._folder)

    def _set_trust(self, trust: Trust) -> None:
        self._manifest.set_trust(trust)
        self._trust = trust

    def _load_in_place(self) -> None:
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

    def _load_copy(self) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="hvdb-"))
        original, self._folder = self._folder, self._scratch / "shard"
        with progress.task("Making a temporary copy to read"):
            working_copy(original, self._folder)
        disk.require_room(self._folder, disk.room_to_open(self._folder))
        self._load()

    def _load(self) -> None:
        self.edge = load(self._folder, self._trust, self._manifest.folder)

    def _remove_scratch(self) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
