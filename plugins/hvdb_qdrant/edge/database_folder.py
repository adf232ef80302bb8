"""The folder that holds the embedded collections.

collections/NAME/shard/          the points
collections/NAME/documents/      the record and the notions, each replaced atomically
collections/NAME/seal.json       the manifest: a checksum of each file; spares/ has copies of small ones
collections/NAME/unfinished-*    the marker of a write that has begun
collections/NAME/damage.json     damage that was found and is not yet repaired
locks/                           the lease: Edge admits one process at a time, even to read
locks/NAME.written               empty: its time is that of the last write to the points
damaged/                         what repairs have set aside
"""

import shutil
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from hvdb.errors import InputError
from hvdb.files import OWN_DATA_MARKER
from hvdb_qdrant.edge import files, scratch

_OTHER_USERS = stat.S_IRWXG | stat.S_IRWXO


class DatabaseFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.collections, self.locks, self._damaged = path / "collections", path / "locks", path / "damaged"

    def names(self) -> list[str]:
        return sorted(each.name for each in self.collections.glob("[!.]*") if _is_collection(each))

    def require_not_foreign(self) -> None:
        """Name the folders of Qdrant's other forms. One that hvdb has put collections in stays open."""
        is_local_mode = (self._path / "meta.json").is_file() and (
            (self._path / ".lock").exists() or (self._path / "collection").is_dir()
        )
        if is_local_mode and not self.names():
            raise InputError(
                f"{self._path} was made by QdrantClient(path=…), whose points are pickles, and loading one "
                "can run code. If you trust the folder, open it in Python with "
                f"hvdb.open(QdrantClient(path={str(self._path)!r}), COLLECTION), or move it to a server with "
                "QdrantClient.migrate and give that server's URL."
            )
        if (self._path / "raft_state.json").is_file() and not self.names():
            raise InputError(
                f"{self._path} is a Qdrant server's storage. Start the server, and give its URL."
            )

    def place_for_damage(self, name: str) -> Path:
        return self._damaged / f"{name}-{time.time_ns()}"

    def delete(self, name: str) -> None:
        """The collection is renamed first, so that a kill leaves no half of it."""
        self.tidy()
        if _is_collection(self.collections / name):
            trash = (self.collections / name).rename(self.collections / f".{name}.deleted")
            with suppress(FileNotFoundError):  # another process is tidying
                shutil.rmtree(trash)

    def tidy(self) -> None:
        """Keep other users out, and remove the copies that killed commands have left."""
        with suppress(OSError):  # the disk is read-only or full, or the folder is another user's
            self._make_private()
        for trash in [*self.collections.glob(".*.deleted"), *self.collections.glob(".*.partial")]:
            shutil.rmtree(trash, ignore_errors=True)
        scratch.remove_abandoned(self.collections)
        with suppress(FileNotFoundError):  # no folder for temporary files can be written
            scratch.remove_abandoned(Path(tempfile.gettempdir()))

    def _make_private(self) -> None:
        """A folder that holds other things too, such as the top of a disk, keeps its own permissions."""
        self.collections.mkdir(parents=True, exist_ok=True)
        present = set(self._path.iterdir())
        own = present & {self.collections, self.locks, self._damaged}
        for folder in [self._path, *own] if own == present else own:
            mode = stat.S_IMODE(folder.stat().st_mode)
            if mode & _OTHER_USERS:
                folder.chmod(mode & ~_OTHER_USERS)


def _is_collection(folder: Path) -> bool:
    return (folder / OWN_DATA_MARKER).exists() or (folder / files.CONFIG).exists()
