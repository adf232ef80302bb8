"""The documents of an embedded collection: one file each, replaced atomically and listed in the manifest."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from hvdb.errors import ConflictError
from hvdb.files import make_own_folder, write_atomically
from hvdb_qdrant.edge import disk
from hvdb_qdrant.edge.damage import CHANGED, MISSING, Fault, damage_error
from hvdb_qdrant.edge.manifest import Manifest

_PREFIX = "documents/"
_FREE_BESIDES = 1 << 20  # for the manifest


class Documents:
    """Reading takes no turn at the lease unless something looks wrong, so it never waits for a writer.

    Args:
        manifest: The collection's manifest.
        exclusive: Keeps other processes and threads out.
    """

    def __init__(self, manifest: Manifest, exclusive: Callable[[], AbstractContextManager[object]]) -> None:
        self._manifest, self._exclusive = manifest, exclusive
        self.folder = manifest.folder / _PREFIX

    def stamps(self) -> dict[str, str]:
        """Each document's name and stamp. A lost one is listed too, so that reading it says what happened."""
        stamps = {file.removeprefix(_PREFIX): "lost" for file in self._manifest.documents()}
        with suppress(FileNotFoundError), os.scandir(self.folder) as files:
            for file in files:
                if not file.name.startswith("."):
                    with suppress(FileNotFoundError):
                        status = file.stat()
                        stamps[file.name] = f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"
        return stamps

    def read(self, name: str) -> bytes | None:
        """The document, or None if there is none.

        Raises:
            DamageError: It is lost, or not as it was written.
        """
        if self._fault(name):
            with self._exclusive():  # a writer may have been between the file and the manifest
                if fault := self._fault(name):
                    raise damage_error(self._manifest.folder, [fault])
        with suppress(FileNotFoundError):
            return (self.folder / name).read_bytes()
        return None

    def write(self, name: str, data: bytes, *, replace: bool) -> bool:
        """Write the document. False if the name is taken and `replace` is off.

        Raises:
            StoreError: The disk is read-only or full.
            ConflictError: The disk takes the name for another document's, as on Windows and macOS.
        """
        with self._exclusive():
            is_taken = name in self.stamps()
            if is_taken and not replace:
                return False
            if not is_taken and os.path.exists(self.folder / name):
                raise ConflictError(
                    f"This disk cannot tell {name.removeprefix('notion.')!r} from a name in use, "
                    "which differs only in letter case or in how accents are written. Choose another name."
                )
            disk.require_room(self._manifest.folder, 2 * len(data) + _FREE_BESIDES)
            make_own_folder(self._manifest.folder)
            self.folder.mkdir(exist_ok=True)
            self._manifest.forget(_PREFIX + name)
            write_atomically(self.folder / name, data)
            if self._manifest.trust():
                self._manifest.add(_PREFIX + name)
            return True

    def delete(self, name: str) -> None:
        """Delete the document, even if it is damaged.

        Raises:
            StoreError: The disk is read-only.
        """
        with self._exclusive():
            disk.require_room(self._manifest.folder, 0)
            self._manifest.forget(_PREFIX + name)
            (self.folder / name).unlink(missing_ok=True)

    def _fault(self, name: str) -> Fault | None:
        file = _PREFIX + name
        entry = self._manifest.documents().get(file)
        if not entry or self._manifest.matches(file, entry):
            return None
        return Fault(file, CHANGED if (self.folder / name).exists() else MISSING)
