"""Taking turns at something that only one process may have open."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from filelock import FileLock, Timeout

from hvdb.progress import log

_POLL_SECONDS = 0.03
_SHORTEST_TURN = 0.5  # opening a shard takes a while, so two busy processes must not swap at every step
_IDLE_SECONDS = 30.0
_QUIET_WAIT = 1.5


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class Lease(Generic[T]):
    """Opens the resource on demand, and lets go between uses when it is idle or another process waits.

    A waiter holds the queue lock while it waits for the main one. That tells the holder to let go, and
    keeps it from cutting in again. The system frees both locks if a process dies.
    """

    def __init__(self, folder: Path, name: str, open_resource: Callable[[], T]) -> None:
        self._main = FileLock(folder / f"{name}.lock", thread_local=False)
        self._queue = FileLock(folder / f"{name}.queue", thread_local=False)
        self._activity = folder / f"{name}.activity"
        self._open = open_resource
        self._resource: T | None = None
        self._threads = threading.RLock()
        self._depth = 0
        self._taken_at = self._used_at = self._looked_at = 0.0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._threads:
            if not self._main.is_locked:
                self._take()
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                self._used_at = time.monotonic()
                if not self._depth:
                    self._give_way()

    @contextmanager
    def use(self) -> Iterator[T]:
        with self.held():
            if self._resource is None:
                self._resource = self._open()
            yield self._resource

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
        with self._threads:
            resource, self._resource = self._resource, None
            if resource:
                resource.close()

    def release(self) -> None:
        with self._threads:
            try:
                self.close_resource()
            finally:
                self._main.release(force=True)

    def _take(self) -> None:
        with self._wait_for(self._queue):
            self._wait_for(self._main)
        self._taken_at = self._used_at = time.monotonic()
        self._announce("using it")
        threading.Thread(target=self._watch, args=(self._taken_at,), name="hvdb lease", daemon=True).start()

    def _wait_for(self, lock: FileLock) -> AbstractContextManager[object]:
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
                self._give_way()

    def _give_way(self) -> None:
        now = time.monotonic()
        if now - self._taken_at < _SHORTEST_TURN or now - self._looked_at < _POLL_SECONDS:
            return
        self._looked_at = now
        if now - self._used_at > _IDLE_SECONDS or self._is_wanted():
            self.release()

    def _is_wanted(self) -> bool:
        try:
            with self._queue.acquire(blocking=False):
                return False
        except OSError:  # Timeout is one
            return True
