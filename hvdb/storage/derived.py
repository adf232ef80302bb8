"""What a search works out from a collection's pictures, kept in the cache until they change.

So a search writes nothing to the collection, and an attached or read-only one is served alike.
"""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import xxhash

from hvdb import __version__
from hvdb.errors import FormatError
from hvdb.storage.base import Repository
from hvdb.storage.thumbnail_cache import derived_folder, write_cached

T = TypeVar("T")
_PROBED = 8


def derived(repository: Repository, name: str, make: Callable[[], bytes], parse: Callable[[bytes], T]) -> T:
    """`name` says all that it depends on besides the pictures. `parse` raises FormatError on damage."""
    file = derived_folder(repository) / _stamp(repository) / xxhash.xxh3_128_hexdigest(ascii(name).encode())
    with suppress(OSError, FormatError):
        parsed: T = _read(file, file.stat().st_mtime_ns, parse)
        return parsed
    data = make()
    for outdated in set(file.parent.parent.glob("*")) - {file.parent}:
        shutil.rmtree(outdated, ignore_errors=True)
    write_cached(file, data)
    return parse(data)


def _stamp(repository: Repository) -> str:
    """This machine's writes clear the cache. Another's show in the count, or in the first pictures."""
    store, vector = repository.store, repository.record.vector
    stamp = xxhash.xxh3_128(ascii((__version__, store.estimate_count(()))).encode())
    if first := next(store.scroll(vectors=[vector], payload=False, batch=_PROBED), None):
        stamp.update(first.vectors[vector].tobytes())
    return stamp.hexdigest()


@lru_cache(maxsize=16)
def _read(file: Path, mtime_ns: int, parse: Callable[[bytes], Any]) -> Any:
    return parse(file.read_bytes())
