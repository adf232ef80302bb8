"""The small named blobs that a store keeps beside its points."""

from collections.abc import Callable
from typing import Any, TypeVar

from hvdb.ports import Store

T = TypeVar("T")


class Documents:
    """Each call sees other processes' changes, and parses only the documents that changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._parsed: dict[str, tuple[str, Any]] = {}

    def stamps(self, prefix: str) -> dict[str, str]:
        """The documents whose names start so, in order, each with a stamp that changes when it does."""
        listed = self._store.documents()
        return {name: listed[name] for name in sorted(listed) if name.startswith(prefix)}

    def find(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        stamp = self._store.documents().get(name)
        return self.read(name, stamp, parse) if stamp else None

    def read(self, name: str, stamp: str, parse: Callable[[bytes], T]) -> T | None:
        """A document that `stamps` has listed, or None if it is gone since."""
        known = self._parsed.get(name)
        if not known or known[0] != stamp:
            data = self._store.read_document(name)
            if data is None:
                return None
            known = self._parsed[name] = stamp, parse(data)
        parsed: T = known[1]
        return parsed
