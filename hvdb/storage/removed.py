"""What was taken out of a collection while its files stayed, so that the next ingest leaves it out."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from itertools import islice

import msgspec

from hvdb.ports import Store
from hvdb.schema.asset import Part
from hvdb.schema.document import from_json, to_json
from hvdb.sources.folders import upwards

REMOVED = "removed"
FORMAT = 1


class RemovedFile(msgspec.Struct, frozen=True, omit_defaults=True):
    part: Part  # only its hash and stamps
    may_be_listed: bool = False  # it went with its id, so a catalogue may give it to another
    depth: int = 0  # how far it lay below the folder that it went with, if it did

    def is_named(self, path: str, named_paths: Set[str]) -> bool:
        """Wherever it is now: by itself, or by a folder no further up than the one that it went with."""
        return not named_paths.isdisjoint(islice(upwards(path), self.depth + 1))


class Removed(msgspec.Struct):
    folders: set[str] = set()
    files: dict[str, RemovedFile] = {}  # by path
    ids: dict[str, tuple[str, ...]] = {}  # each with its files
    format: int = FORMAT

    def add_files(self, parts: Iterable[Part], *, may_be_listed: bool, depth: int = 0) -> None:
        for part in parts:
            stamps = ("hash", "size", "mtime_ns", "inode", "ctime_ns", "etag")
            kept = Part(**{name: getattr(part, name) for name in stamps})
            self.files[str(part.path)] = RemovedFile(kept, may_be_listed, depth)

    def rename_files(self, new_by_old: Mapping[str, str]) -> None:
        moved = {new: self.files.pop(old) for old, new in new_by_old.items() if old in self.files}
        self.files |= moved
        self.ids = {id: tuple(new_by_old.get(path, path) for path in paths) for id, paths in self.ids.items()}

    def take_back(self, named_paths: Set[str]) -> set[str]:
        """Naming one file of an id brings all of it back. Returns those ids."""
        ids = {id for id, paths in self.ids.items() if not named_paths.isdisjoint(paths)}
        paths = {*named_paths, *(path for id in ids for path in self.ids.pop(id))}
        self.folders -= paths
        self.files = {path: file for path, file in self.files.items() if not file.is_named(path, paths)}
        return ids


def read_removed(store: Store) -> Removed:
    data = store.read_document(REMOVED)
    if data is None:
        return Removed()
    return from_json(data, Removed, "This collection's list of what was removed", FORMAT)


@contextmanager
def changing_removed(store: Store) -> Iterator[Removed]:
    with store.exclusive():
        removed = read_removed(store)
        before = to_json(removed)
        yield removed
        if (after := to_json(removed)) != before:
            store.write_document(REMOVED, after)
