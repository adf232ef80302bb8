"""What the server keeps between two requests: a few of each kind, in memory only."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Forgets the entry that was used longest ago."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: dict[Hashable, T] = {}
        self._lock = threading.Lock()

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = value
            if len(self._entries) > self._size:
                del self._entries[next(iter(self._entries))]
        return value

    def get(self, key: Hashable) -> T | None:
        value = self._entries.get(key)
        return None if value is None else self.put(key, value)
