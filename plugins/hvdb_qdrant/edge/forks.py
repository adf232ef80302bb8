"""What a forked child must do with the locks and the open shard that it inherits."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_processes_with_threads: set[int] = set()


def note_threads() -> None:
    """Record that Edge is about to run in this process, where it starts threads that it keeps for good."""
    _processes_with_threads.add(os.getpid())


def has_lost_threads() -> bool:
    """Whether this process was forked after that. An index build would wait for those threads for ever."""
    return bool(_processes_with_threads - {os.getpid()})


def keep_forever(*objects: object) -> None:
    """Never finalise these, even at exit. That would flush the parent's shard, or undo its locks."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(objects))


def disown_descriptors(paths: Iterable[Path]) -> None:
    """Point this process's descriptors of the paths at nothing. A lock lasts while any copy of one does."""
    locked = []
    for path in paths:
        with suppress(OSError):
            locked.append(path.stat())
    with open(os.devnull, "rb") as nothing:
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if any(os.path.samestat(os.fstat(descriptor), each) for each in locked):
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)
