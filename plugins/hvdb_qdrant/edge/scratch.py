"""Folders for a passing copy of a database. If its process is killed, the next command removes one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

_PREFIX = ".hvdb-scratch-"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder that only this user can enter. A lock beside it says that it is in use."""
    folder = parent / f"{_PREFIX}{os.urandom(8).hex()}"
    try:
        with _lock_of(folder):
            folder.mkdir(mode=0o700)
            yield folder
    finally:
        _remove(folder)


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders that no process is using."""
    for folder in parent.glob(f"{_PREFIX}*/"):
        with suppress(OSError), _lock_of(folder):  # a lock that is held raises one
            _remove(folder)


def _lock_of(folder: Path) -> BaseFileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
