"""A lock for a read-only folder, where `filelock` cannot work."""

import time
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import BinaryIO

from filelock import Timeout


class ReadOnlyLock:
    """Keeps out a writer that reaches the same file by another mount. Readers share it.

    It has the part of `FileLock`'s interface that the lease uses. A file that does not exist counts as free.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self.is_locked = False

    def acquire(
        self, timeout: float = 0, poll_interval: float = 0, *, blocking: bool = True
    ) -> AbstractContextManager[object]:
        """Take the lock, and return a context that releases it.

        Raises:
            Timeout: A writer held it for `timeout` seconds.
        """
        deadline = time.monotonic() + timeout
        while not self._try_to_lock():
            if not blocking or time.monotonic() >= deadline:
                raise Timeout(str(self._path))
            time.sleep(poll_interval)
        self.is_locked = True
        context = ExitStack()
        context.callback(self.release)
        return context

    def release(self, force: bool = False) -> None:
        """Let go of the lock, if it is held. It is not counted, so `force` changes nothing."""
        if self._file:
            self._file.close()
        self._file, self.is_locked = None, False

    def _try_to_lock(self) -> bool:
        try:
            import fcntl

            self._file = self._path.open("rb")
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            return False
        except (ImportError, OSError):  # no file, or no locks here, as on a disc
            self.release()
        return True
