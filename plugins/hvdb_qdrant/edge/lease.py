"""Taking turns at something that only one process may have open."""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from hvdb.errors import first_line
from hvdb.progress import log
from hvdb_qdrant.edge import disk, forks
from hvdb_qdrant.edge.read_only_lock import ReadOnlyLock

_POLL_SECONDS = 0.03
# Opening and closing a shard takes a while, so two busy processes must not swap at every step.
_SHORTEST_TURN = 0.5
_WORK_PER_OVERHEAD = 4  # after a slow opening, the turn goes on for this many times as long
_IDLE_SECONDS = 30.0
_QUIET_WAIT = 1.5


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class Lease(Generic[T]):
    """Opens the resource on demand, and lets go between uses when it is idle or another process waits.

    A waiter holds the queue lock while it waits for the main one. That tells the holder to let go, and
    keeps it from cutting in again. The system frees both locks if a process dies. A forked child starts
    without the lease, and takes its turn like any other process.

    Args:
        folder: Where the locks are kept.
        name: What they are named after.
        open_resource: Opens the resource. It is called with the lease held.
        inner_lock: A file or folder that the resource locks while it is open.
    """

    def __init__(self, folder: Path, name: str, open_resource: Callable[[], T], inner_lock: Path) -> None:
        self._lock_files = folder / f"{name}.lock", folder / f"{name}.queue"
        self._inner_lock = inner_lock
        self._activity = folder / f"{name}.activity"
        self._open = open_resource
        self._start_afresh()
        _leases.add(self)

    def _start_afresh(self) -> None:
        is_read_only = disk.is_read_only(self._activity.parent)
        self._main, self._queue = (
            ReadOnlyLock(file) if is_read_only else FileLock(file, thread_local=False)
            for file in self._lock_files
        )
        self._resource: T | None = None
        self._threads = threading.RLock()
        self._depth = 0
        self._is_wanted_here = False  # from the start of a wait to the end of the turn
        self._taken_at = self._used_at = self._next_look = 0.0

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other processes and threads out."""
        with self._threads:
            if not self._main.is_locked:
                self._take()
            self._depth += 1
            process = os.getpid()
            try:
                yield
            finally:
                if process == os.getpid():  # a child that was forked inside the block holds nothing
                    self._depth -= 1
                    self._used_at = time.monotonic()
                    if not self._depth:
                        self._give_way()

    @contextmanager
    def use(self) -> Iterator[T]:
        """Hold the lease, with the resource open."""
        with self.held():
            if self._resource is None:
                with self.lengthening_the_turn():
                    self._resource = self._open()
            yield self._resource

    @contextmanager
    def lengthening_the_turn(self) -> Iterator[None]:
        """For the holder's steps that each new turn repeats. They must leave time for its real work."""
        start = time.monotonic()
        yield
        now = time.monotonic()
        self._next_look = max(self._next_look + now - start, now + _WORK_PER_OVERHEAD * (now - start))

    @contextmanager
    def busy_with(self, activity: str) -> Iterator[None]:
        """Tell waiters why this turn is a long one."""
        with self.held():
            self._announce(activity)
            try:
                yield
            finally:
                self._announce("using it")

    def close_resource(self) -> None:
        """Close the resource, and keep the lease."""
        with self._threads:
            resource, self._resource = self._resource, None
            if resource:
                resource.close()

    def release(self) -> None:
        """Close the resource, and let others in."""
        with self._threads:
            try:
                self.close_resource()
            finally:
                self._main.release(force=True)
                self._is_wanted_here = False

    def _leave_to_parent(self) -> None:
        if self._is_wanted_here:
            forks.keep_forever(self._resource, self._main, self._queue)
            forks.disown_descriptors([*self._lock_files, self._inner_lock])
        self._start_afresh()

    def _release_unless_busy(self) -> None:
        if self._threads.acquire(timeout=_SHORTEST_TURN):
            try:
                self._quietly(self.release)
            finally:
                self._threads.release()

    def _quietly(self, step: Callable[[], None]) -> None:
        """For steps that no caller waits for. The write-ahead log still has what a failed close loses."""
        try:
            step()
        except Exception as error:
            log.warning("The database was not closed cleanly: %s", first_line(error))

    def _take(self) -> None:
        self._is_wanted_here = True
        with self._wait_for(self._queue):
            self._wait_for(self._main)
        self._taken_at = self._used_at = time.monotonic()
        self._next_look = self._taken_at + _SHORTEST_TURN
        self._announce("using it")
        threading.Thread(target=self._watch, args=(self._taken_at,), name="hvdb lease", daemon=True).start()

    def _wait_for(self, lock: BaseFileLock | ReadOnlyLock) -> AbstractContextManager[object]:
        said = ""
        while True:
            with suppress(Timeout):
                return lock.acquire(timeout=_QUIET_WAIT, poll_interval=_POLL_SECONDS)
            with suppress(OSError):
                if (activity := self._activity.read_text()) != said:
                    log.info("Waiting for the database: %s.", said := activity)

    def _announce(self, activity: str) -> None:
        with suppress(OSError):  # a courtesy, which a full disk must not turn into a failure
            self._activity.write_text(f"process {os.getpid()} is {activity}")

    def _watch(self, turn: float) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._threads:
                if self._taken_at != turn or not self._main.is_locked:
                    return
                self._quietly(self._give_way)

    def _give_way(self) -> None:
        now = time.monotonic()
        if now < self._next_look:
            return
        self._next_look = now + _POLL_SECONDS
        if now - self._used_at > _IDLE_SECONDS or self._is_wanted():
            self.release()

    def _is_wanted(self) -> bool:
        try:
            with self._queue.acquire(blocking=False):
                return False
        except OSError:  # Timeout is one
            return True


_leases: weakref.WeakSet[Lease[Any]] = weakref.WeakSet()


def _after_fork_in_child() -> None:
    for lease in list(_leases):
        lease._leave_to_parent()


@atexit.register
def _at_exit() -> None:
    """Many a script never closes its collection, which would then stay unsealed."""
    for lease in list(_leases):
        lease._release_unless_busy()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
