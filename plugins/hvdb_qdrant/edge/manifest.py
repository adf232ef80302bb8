"""The manifest: a checksum of each file of an embedded collection, and spare copies of the small ones.

To *seal* the shard is to bring the manifest up to date after writes, and to remove the marker.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from hvdb.errors import check_version
from hvdb.files import write_atomically
from hvdb_qdrant.edge import files, migrations, sparse_files
from hvdb_qdrant.edge.damage import CHANGED, CUT, FOREIGN, MISSING, Fault
from hvdb_qdrant.edge.marker import Trust, read_marker, set_marker

FORMAT = 2
_QUICK_TO_READ = 1 << 20


class Entry(NamedTuple):
    """What a file held.

    Attributes:
        digest: The checksum of its content.
        size: Its length.
        stamp: While its inode, size and times stay these, opening the shard need not read it. Empty for a
            file that loading may write to: it is read first, or damage could pass for Edge's own change.
    """

    digest: str
    size: int
    stamp: str


class _Stored(msgspec.Struct):
    format: int
    checksum: str = ""  # of `files`: a damaged manifest must not condemn sound files
    files: msgspec.Raw = msgspec.Raw(b"{}")


class _Loaded(NamedTuple):
    entries: dict[str, Entry]
    unmarked_trust: Trust | None = None  # set if there is no manifest, or it was migrated only in memory


_NO_MANIFEST = _Loaded({}, Trust.NOTHING)


class Manifest:
    """The manifest of the collection in a folder. Only the holder of the lease may change it.

    Whatever reads it raises FormatError if a newer hvdb made it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._spares = folder / "seal.json", folder / "spares"
        self._cached = "", _NO_MANIFEST

    def exists(self) -> bool:
        """Whether the collection has one, sound or not."""
        return self._file.exists()

    def discard(self) -> None:
        """Remove the manifest."""
        self._file.unlink(missing_ok=True)

    def trust(self) -> Trust:
        """How much of the manifest holds now."""
        unmarked = self._read().unmarked_trust
        return read_marker(self.folder) if unmarked is None else unmarked

    def set_trust(self, trust: Trust) -> None:
        """Record how much of the manifest holds."""
        loaded = self._read()
        if loaded.unmarked_trust:
            self._write(loaded.entries)
        set_marker(self.folder, trust)

    def entries(self) -> dict[str, Entry]:
        """Every file that is listed, by path, whether its entry still holds or not."""
        return dict(self._read().entries)

    def documents(self) -> dict[str, Entry]:
        """The entries of the documents alone."""
        return {file: entry for file, entry in self.entries().items() if file.startswith("documents/")}

    def stamps(self) -> dict[str, str]:
        """Every file that is there now, with its stamp."""
        return dict(self._stamps_under("documents")) | dict(self._stamps_under("shard"))

    def faults(self, trust: Trust, must_read: Callable[[str], bool]) -> Iterator[Fault]:
        """The files that have changed more than `trust` allows. `must_read` picks those to read anyway."""
        entries, stamps = self.entries(), self.stamps()
        for file, entry in entries.items():
            is_covered = trust.covers(file)
            if not (is_covered or (trust == Trust.LASTING_FILES and files.only_grows(file))):
                continue
            if file not in stamps:
                yield Fault(file, MISSING)
            elif not is_covered:
                if _has_shrunk(self.folder / file, entry):
                    yield Fault(file, CUT)
            elif (stamps[file] != entry.stamp or must_read(file)) and not self.matches(file, entry):
                yield Fault(file, CHANGED)
        if trust == Trust.EVERYTHING:
            for stranger in filter(None, map(files.loaded_with, stamps.keys() - entries.keys())):
                yield Fault(stranger, FOREIGN)

    def matches(self, file: str, entry: Entry) -> bool:
        """Whether the file is there, with the content of its entry."""
        return _has_digest(self.folder / file, file, entry.digest)

    def start(self) -> None:
        """Begin a new manifest from the documents as they are. The shard is yet to be sealed."""
        set_marker(self.folder, Trust.SEGMENTS)
        documents = self._stamps_under("documents")
        self._write({file: self._enter(file, stamp) for file, stamp in documents})

    def note_load(self, stamps_before: Mapping[str, str]) -> None:
        """Take in what Edge rewrote as it loaded a sealed shard. On tmpfs that may not show in a stamp."""
        before = self.entries()
        after = self.documents()
        for file, stamp in self._stamps_under("shard"):
            known = before.get(file)
            if known and stamp == stamps_before.get(file) and (known.stamp or self.matches(file, known)):
                after[file] = known._replace(stamp=stamp)
            else:
                after[file] = self._enter(file, "", known)
        if after != before:
            self._write(after)

    def note_change(self) -> None:
        """Take in the files that Edge has just made, replaced or removed, so that the rest count again."""
        before = self.entries()
        after = self.documents()
        for file, stamp in self._stamps_under("shard"):
            known = before.get(file)
            if files.is_lasting(file):
                after[file] = self._enter_lasting(file, stamp, known)
            elif known and not (files.only_grows(file) and _has_shrunk(self.folder / file, known)):
                after[file] = known
        if after != before:
            self._write(after)

    def seal(self) -> None:
        """Take the shard's files as they are, and remove the marker."""
        before = self.entries()
        after = self.documents()
        for file, stamp in self._stamps_under("shard"):
            known = before.get(file)
            if files.is_lasting(file):
                after[file] = self._enter_lasting(file, stamp, known)
            else:  # Edge writes through mapped files, which need not change their times
                was_read_first = known is not None and not known.stamp
                is_read_first = was_read_first or files.holds_ids(file) or _is_small(self.folder / file)
                after[file] = self._enter(file, "" if is_read_first else stamp, known)
        self._write(after)
        set_marker(self.folder, Trust.EVERYTHING)

    def forget(self, file: str) -> None:
        """Take a file out of the manifest, before it is replaced or deleted."""
        entries = self.entries()
        if entries.pop(file, None):
            self._write(entries)

    def forget_shard(self) -> None:
        """Keep only the documents, before a new shard takes the old one's place."""
        if self.trust():
            self.set_trust(Trust.SEGMENTS)
            self._write(self.documents())

    def add(self, file: str) -> None:
        """Put a file that was just written into the manifest."""
        entry = self._enter(file, _stamp((self.folder / file).stat()))
        self._write(self.entries() | {file: entry})

    def spare(self, file: str) -> Path | None:
        """A sound copy of what the file must hold now, if there is one."""
        entry = self._read().entries.get(file)
        if not entry or not self.trust().covers(file):
            return None
        spare = self._spares / entry.digest
        return spare if _has_digest(spare, file, entry.digest) else None

    def _stamps_under(self, folder: str) -> Iterator[tuple[str, str]]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.folder / folder) as children:
            for child in children:
                if child.name.startswith("."):
                    continue
                if not child.is_dir():
                    yield f"{folder}/{child.name}", _stamp(child.stat())
                elif not files.is_scrap(child.name):
                    yield from self._stamps_under(f"{folder}/{child.name}")

    def _enter_lasting(self, file: str, stamp: str, known: Entry | None) -> Entry:
        """An untouched file keeps its checksum, so what a failing disk has done to it is not taken in."""
        return known if known and known.stamp == stamp else self._enter(file, stamp)

    def _enter(self, file: str, stamp: str, known: Entry | None = None) -> Entry:
        path = self.folder / file
        entry = Entry(_digest(path, file), path.stat().st_size, stamp)
        spare = self._spares / entry.digest
        if entry != known and files.is_worth_a_spare(file) and not _has_digest(spare, file, entry.digest):
            with suppress(OSError):  # a full disk must not stop a removal
                sparse_files.copy_holes_too(path, spare)
        return entry

    def _read(self) -> _Loaded:
        try:
            stamp = _stamp(self._file.stat())
            cached_stamp, loaded = self._cached
            if stamp != cached_stamp or loaded.unmarked_trust is not None:
                loaded = self._parse(self._file.read_bytes())
                self._cached = stamp, loaded
        except (FileNotFoundError, msgspec.DecodeError):
            return _NO_MANIFEST
        return loaded

    def _parse(self, data: bytes) -> _Loaded:
        stored = msgspec.json.decode(data, type=_Stored)
        check_version(str(self._file), stored.format, FORMAT)
        listing = bytes(stored.files)
        if stored.checksum != xxhash.xxh3_128_hexdigest(listing):
            return _NO_MANIFEST
        if stored.format == FORMAT:
            return _Loaded(msgspec.json.decode(listing, type=dict[str, Entry]))
        rows, trust = migrations.from_format_1(self.folder, listing)
        return _Loaded({file: Entry(*row) for file, row in rows.items()}, trust) if trust else _NO_MANIFEST

    def _write(self, entries: dict[str, Entry]) -> None:
        listing = msgspec.json.encode(entries)
        stored = _Stored(FORMAT, xxhash.xxh3_128_hexdigest(listing), msgspec.Raw(listing))
        try:
            if trust := self._read().unmarked_trust:  # first, so that a kill in between changes nothing
                set_marker(self.folder, trust)
            write_atomically(self._file, msgspec.json.encode(stored))
        except OSError:  # the disk is full, and no manifest is better than an outdated one
            self.discard()
        in_use = {entry.digest for entry in entries.values()}
        for spare in self._spares.glob("*"):
            if spare.name not in in_use:
                spare.unlink()


def _is_small(path: Path) -> bool:
    return sparse_files.room_taken(path.stat()) <= _QUICK_TO_READ


def _has_shrunk(path: Path, entry: Entry) -> bool:
    had_data = entry.digest != sparse_files.digest_of_zeros(entry.size)
    return path.stat().st_size < entry.size or (had_data and sparse_files.is_blank(path))


def _digest(path: Path, file: str) -> str:
    if file.startswith("shard/") and file.endswith(".json"):  # Edge shuffles the keys as it rewrites them
        with suppress(ValueError):
            ordered = json.dumps(json.loads(path.read_bytes()), sort_keys=True)
            return xxhash.xxh3_128_hexdigest(ordered.encode())
    return sparse_files.digest(path)


def _has_digest(path: Path, file: str, expected: str) -> bool:
    return path.is_file() and _digest(path, file) == expected


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
