"""Opening a shard only if it is sound, and sealing it again as it is closed."""

import re
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from qdrant_edge import EdgeShard

from hvdb import progress
from hvdb.errors import StoreError, first_line
from hvdb_qdrant import disk, edge_config
from hvdb_qdrant.damage import Fault, damage_error, is_from_edge
from hvdb_qdrant.edge_repair import undo_half_changed_vector
from hvdb_qdrant.edge_structure import structural_faults
from hvdb_qdrant.seal import Seal, Trust, is_lasting
from hvdb_qdrant.sparse_files import copy_holes_too, room_taken

# A process that has just forked shares Edge's own lock with its child for a moment.
_LOCK_ATTEMPTS, _LOCK_PAUSE = 40, 0.05
_IS_LOCKED = re.compile(r"WouldBlock|temporarily unavailable")
# No permission, memory, descriptors or room: the machine's fault, not the files'.
_IS_NO_DAMAGE = re.compile(r"os error (1|11|12|13|23|24|28|30|122)\)|WouldBlock|PermissionDenied|StorageFull")


def file_faults(seal: Seal, *, thorough: bool) -> list[Fault]:
    """What can be found wrong with a collection's files without loading them, and so changing them."""
    faults = seal.faults(thorough=thorough)
    if seal.trust() < Trust.EVERYTHING:
        known = {fault.file for fault in faults}
        faults += [fault for fault in structural_faults(seal.folder / "shard") if fault.file not in known]
    return faults


def load(shard: Path) -> EdgeShard:
    """Load a shard, waiting a little for Edge's own lock."""
    for _ in range(_LOCK_ATTEMPTS):
        try:
            return EdgeShard.load(str(shard))
        except Exception as error:
            if not _IS_LOCKED.search(str(error)):
                raise
            time.sleep(_LOCK_PAUSE)
    return EdgeShard.load(str(shard))


def working_copy(source: Path, target: Path) -> None:
    """Copy a shard or a segment for Edge to load. The files that it only reads are linked, not copied."""
    files = [file.relative_to(source) for file in source.rglob("*") if file.is_file()]
    files = [file for file in files if file.parts[0] != "temp_segments"]
    linked = {file for file in files if is_lasting(f"shard/{file.as_posix()}")}
    needed = sum(room_taken((source / file).stat()) for file in files if file not in linked)
    disk.require_room(target, needed + disk.FREE_TO_WORK)
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        if file in linked:
            (target / file).symlink_to(source / file)
        else:
            copy_holes_too(source / file, target / file)


class OpenShard:
    """A loaded shard. One whose disk is read-only or full is read through a temporary copy.

    Attributes:
        edge: Edge's handle.
        vectors: The named vectors.
        without_good_graph: Those of a ball that have no graph yet, or one with too few links.

    Raises:
        DamageError: Files of the shard are missing or changed. They are left as they are.
        StoreError: There is no room even for the copy.
    """

    def __init__(self, seal: Seal) -> None:
        self._seal, self._trust = seal, seal.trust()
        self._folder = seal.folder / "shard"
        self._scratch: Path | None = None
        if faults := self._faults():
            raise damage_error(seal.folder, faults)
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

    def prepare_to_write(self, trust: Trust) -> None:
        """Lower the seal to `trust`, which the coming writes must keep to.

        Raises:
            StoreError: The disk is read-only, or was too full to load the shard from.
        """
        if self.is_copy:
            disk.require_room(self._seal.folder, self._room_to_open)
            raise StoreError(f"The disk of {self._seal.folder} was full a moment ago. Try again.")
        if trust < self._trust:
            self._seal.set_trust(trust)
            self._trust = trust

    def note_changed_vectors(self) -> None:
        """Catch up after a change to the named vectors, for which Edge rewrites its configuration."""
        self._seal.set_trust(self._trust)
        self._read_vectors()

    def configure_graphs(self) -> None:
        """Before an index build: give vectors that were added later the graph that their distance needs."""
        if self.without_good_graph:
            self.edge.close()
            edge_config.add_graph_settings(self._folder)
            self._load()
            self.note_changed_vectors()

    def close(self) -> None:
        """Close the shard, and seal what was written."""
        if self._scratch:
            self.edge.close()
            self._remove_scratch()
        elif self._trust == Trust.EVERYTHING or not self._folder.exists():
            self.edge.close()
        else:
            self.edge.flush()  # unlike `close`, it says when it fails
            self.edge.close()
            if not self._faults():  # or damage done while it was open would be sealed in
                self._seal.renew(after_writes=True)
                self._seal.set_trust(Trust.EVERYTHING)

    def _read_vectors(self) -> None:
        self.vectors = edge_config.read_vectors(self._folder)
        self.without_good_graph = edge_config.lacking_graph_settings(self._folder)

    def _faults(self) -> list[Fault]:
        """A damaged document is refused when it is read, and does not keep the points from being used."""
        return [fault for fault in file_faults(self._seal, thorough=False) if fault.file.startswith("shard")]

    def _load_in_place(self) -> None:
        self._seal.set_trust(min(self._trust, Trust.DOCUMENTS))  # loading may write
        self._load()
        if self._trust == Trust.EVERYTHING:
            self._seal.renew(after_writes=False)
        else:
            if self._trust == Trust.NOTHING:
                self._seal.adopt_documents()
            self._trust = Trust.DOCUMENTS
        self._seal.set_trust(self._trust)

    def _load_copy(self) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="hvdb-"))
        original, self._folder = self._folder, self._scratch / "shard"
        with progress.task("Making a temporary copy to read"):
            working_copy(original, self._folder)
        disk.require_room(self._folder, disk.room_to_open(self._folder))
        self._load()

    def _load(self) -> None:
        if self._trust < Trust.LASTING_FILES:
            undo_half_changed_vector(self._folder)
        try:
            self.edge = load(self._folder)
        except BaseException as error:
            if not is_from_edge(error) or _IS_NO_DAMAGE.search(str(error)):
                raise
            fault = Fault("shard", f"cannot be loaded ({first_line(error)})")
            raise damage_error(self._seal.folder, [fault]) from error

    def _remove_scratch(self) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
