"""Which copies in a confirmed group must stay, because something would be lost with them."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from more_itertools import always_iterable, flatten, map_reduce

from hvdb.duplicates.confirming import File, Verdict, Verdicts
from hvdb.files import absolute, is_url
from hvdb.schema.hit import Hit
from hvdb.schema.payload import OWN
from hvdb.storage.base import Repository

_FACTS_WORTH_KEEPING = ("taken", "camera", "latitude", "rating", "keywords", "person", "favourite")


def withheld_paths(
    repository: Repository, files: Sequence[File], hits: Mapping[int, Hit], verdicts: Verdicts
) -> list[str]:
    """Those of the files, after the first, that cannot be deleted without a loss.

    Args:
        repository: Any of its assets may use one of the files, whatever filter found the group.
        files: Of one picture, the best first.
        hits: For each file's row.
        verdicts: On each file beside the best.
    """
    stored = repository.hits(flatten(repository.find_copies({file.hash for file in files}, ()).values()))
    users = map_reduce([*hits.values(), *stored.values()], lambda hit: _target(str(hit.path)))
    best, first_with_hash = files[0], {file.hash: file for file in reversed(files)}

    def must_stay(file: File) -> bool:
        twin = first_with_hash[file.hash]
        if twin is file and verdicts.get((best.hash, file.hash)) is not Verdict.COPY:
            return True  # it may be the original
        if _host(twin.path) != _host(file.path):
            return True  # a URL and a mounted folder may be one file
        own_users = users[_target(file.path)]
        if any(absolute(str(hit.path)) != file.path for hit in own_users):
            return True  # a stored link leads to it
        kept = best if twin is file else twin
        return not _holdings(file, own_users) <= _holdings(kept, users[_target(kept.path)])

    return [file.path for file in files[1:] if must_stay(file)]


def facts_of(file: File, hit: Hit) -> set[tuple[str, object]]:
    """What a file says besides its picture. The stored facts include its sidecars'."""
    stored = hit.payload.get(OWN, {})
    return {
        (name, each)
        for name in _FACTS_WORTH_KEEPING
        for value in (getattr(file.facts, name), stored.get(name))
        for each in always_iterable(value)
        if each
    }


def _holdings(file: File, users: Sequence[Hit]) -> set[tuple[str, object]]:
    """The facts, ids and columns that hang on a file."""
    held: set[tuple[str, object]] = set()
    for hit in users:
        held |= facts_of(file, hit)
        held |= {(name, repr(value)) for name, value in hit.payload.items() if name != OWN}
        if hit.id != hit.path:
            held.add((OWN, hit.id))
    return held


def _target(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)


def _host(path: str) -> str | None:
    return urlsplit(path).netloc if is_url(path) else None
