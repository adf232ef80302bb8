"""The seal: a checksum of each file of an embedded collection, and spare copies of the small ones.

A file that differs from its checksum is damaged only if nobody had the right to change it: a writer may
have been killed, or an older hvdb, which knows no seal, may have been here. Edge rewrites its configuration
whenever any program loads the shard. So hvdb appends spaces to that file to say how much of the seal holds,
and takes them off before it writes. Whoever else loads the shard wipes them without knowing.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

import msgspec
import xxhash

from hvdb.errors import check_version
from hvdb.files import write_atomically
from hvdb_qdrant import sparse_files
from hvdb_qdrant.damage import CHANGED, FOREIGN, MISSING, Fault

FORMAT = 1
CONFIG = "shard/edge_config.json"

# Edge writes these once. Only a change of the indexes or of the named vectors removes them.
_LASTING = re.compile(r".*/(version\.info|id_tracker\.mappings|matrix\.dat|(?!deleted)[^/]*\.bin)")
# These are small, and without one of them a whole segment or document would be lost.
_WORTH_A_SPARE = re.compile(
    r"documents/.*|shard/edge_config\.json|shard/segments/[^/]+/"
    r"([^/]+|payload_index/config\.json|payload_storage/(?!page_).*|vector_storage.*(config|status|deleted).*)"
)
# Edge loads whatever it finds of these, so one left over from another state of the database does harm.
_LOADED_IF_PRESENT = re.compile(r"shard/wal/(open|closed)-\d+|shard/segments/[^./]+(?=/version\.info$)")


class Trust(IntEnum):
    """How much of the seal holds. Each level includes the ones before it."""

    NOTHING = 0
    DOCUMENTS = 1  # while indexes or named vectors change
    LASTING_FILES = 2  # while points are written
    EVERYTHING = 3

    def covers(self, file: str) -> bool:
        """Whether the file must be as it was sealed."""
        if file.startswith("documents/"):
            return self >= Trust.DOCUMENTS
        return self >= (Trust.LASTING_FILES if is_lasting(file) else Trust.EVERYTHING)


class Entry(msgspec.Struct, array_like=True, frozen=True):
    digest: str
    stamp: str  # while this stays the same, the file need not be read again


class _Stored(msgspec.Struct):
    format: int
    checksum: str = ""  # of `files`: a damaged seal must not condemn sound files
    files: msgspec.Raw = msgspec.Raw(b"{}")


class Seal:
    """The seal of the collection in a folder. Only the holder of the lease may change it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._spares = folder / "seal.json", folder / "spares"
        self._parsed: tuple[str, dict[str, Entry] | None] = "", None

    def exists(self) -> bool:
        """Whether the collection was ever sealed."""
        return self._file.exists()

    def discard(self) -> None:
        """Remove the seal."""
        self._file.unlink(missing_ok=True)

    def trust(self) -> Trust:
        """How much of the seal holds now.

        Raises:
            FormatError: A newer hvdb made the seal.
        """
        if self._read() is not None:
            with suppress(FileNotFoundError):
                config = (self.folder / CONFIG).read_bytes()
                return Trust(min(len(config) - len(config.rstrip(b" ")), Trust.EVERYTHING))
        return Trust.NOTHING

    def set_trust(self, trust: Trust) -> None:
        """Record how much of the seal holds. Lowering it needs no room on the disk."""
        with (self.folder / CONFIG).open("r+b", buffering=0) as file:
            config = file.read()
            missing_spaces = len(config.rstrip(b" ")) + trust - len(config)
            if missing_spaces < 0:
                file.truncate(len(config) + missing_spaces)
                os.fsync(file.fileno())  # before any of the writes that this allows
            else:
                with suppress(OSError):  # too little trust is safe
                    file.write(b" " * missing_spaces)

    def entries(self, trust: Trust | None = None) -> dict[str, Entry]:
        """The sealed files that `trust` covers, by path. By default, those that hold now."""
        trust = self.trust() if trust is None else trust
        return {file: entry for file, entry in (self._read() or {}).items() if trust.covers(file)}

    def faults(self, *, thorough: bool) -> list[Fault]:
        """The files that are not as they were sealed.

        Args:
            thorough: Read every file. Otherwise only those whose size, times or inode have changed.
        """
        trust = self.trust()
        sealed, stamps = self.entries(trust), dict(self._stamps())
        faults = []
        for file, entry in sealed.items():
            if file not in stamps:
                faults.append(Fault(file, MISSING))
            elif (thorough or stamps[file] != entry.stamp) and not self.matches(file, entry):
                faults.append(Fault(file, CHANGED))
        if trust == Trust.EVERYTHING:
            strangers = filter(None, map(_LOADED_IF_PRESENT.match, stamps.keys() - sealed.keys()))
            faults += [Fault(each[0], FOREIGN) for each in strangers]
        return faults

    def matches(self, file: str, entry: Entry) -> bool:
        """Whether the file is there, with the content that was sealed."""
        return _has_digest(self.folder / file, file, entry.digest)

    def adopt_documents(self) -> None:
        """Start a new seal from the documents as they are."""
        documents = {file: stamp for file, stamp in self._stamps() if Trust.DOCUMENTS.covers(file)}
        self._write({file: self._enter(file, stamp) for file, stamp in documents.items()})

    def renew(self, *, after_writes: bool) -> None:
        """Seal the shard's files as they are. The documents keep their entries.

        Args:
            after_writes: Edge has written through mapped files, which need not change their times.
        """
        before = self.entries(Trust.EVERYTHING)
        after = self.entries(Trust.DOCUMENTS)
        for file, stamp in self._stamps():
            known = before.get(file)
            is_current = known and known.stamp == stamp and (is_lasting(file) or not after_writes)
            if file not in after:
                after[file] = known if known and is_current else self._enter(file, stamp)
        if _essence(after) != _essence(before) or after_writes:
            self._write(after)

    def forget(self, file: str) -> None:
        """Take a file out of the seal, before it is replaced or deleted."""
        entries = self.entries(Trust.EVERYTHING)
        if entries.pop(file, None):
            self._write(entries)

    def add(self, file: str) -> None:
        """Put a file that was just written into the seal."""
        entry = self._enter(file, _stamp((self.folder / file).stat()))
        self._write(self.entries(Trust.EVERYTHING) | {file: entry})

    def spare(self, file: str, entry: Entry) -> Path | None:
        """A sound copy of the file as it was sealed, if there is one."""
        spare = self._spares / entry.digest
        return spare if _has_digest(spare, file, entry.digest) else None

    def _enter(self, file: str, stamp: str) -> Entry:
        entry = Entry(_digest(self.folder / file, file), stamp)
        if _WORTH_A_SPARE.fullmatch(file) and not self.spare(file, entry):
            with suppress(OSError):  # a full disk must not stop a removal
                self._spares.mkdir(exist_ok=True)
                sparse_files.copy_holes_too(self.folder / file, self._spares / entry.digest)
        return entry

    def _stamps(self) -> Iterator[tuple[str, str]]:
        yield from _stamps_under(str(self.folder), "documents")
        yield from _stamps_under(str(self.folder), "shard")

    def _read(self) -> dict[str, Entry] | None:
        """None if there is no seal, or it is damaged itself."""
        try:
            stamp, parsed = _stamp(self._file.stat()), self._parsed
            if stamp != parsed[0]:
                self._parsed = parsed = stamp, self._parse(self._file.read_bytes())
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return parsed[1]

    def _parse(self, data: bytes) -> dict[str, Entry] | None:
        stored = msgspec.json.decode(data, type=_Stored)
        check_version(str(self._file), stored.format, FORMAT)
        if stored.checksum != xxhash.xxh3_128_hexdigest(bytes(stored.files)):
            return None
        return msgspec.json.decode(stored.files, type=dict[str, Entry])

    def _write(self, entries: dict[str, Entry]) -> None:
        files = msgspec.json.encode(entries)
        stored = _Stored(FORMAT, xxhash.xxh3_128_hexdigest(files), msgspec.Raw(files))
        try:
            write_atomically(self._file, msgspec.json.encode(stored))
        except OSError:  # the disk is full, and no seal is better than an outdated one
            self.discard()
        in_use = {entry.digest for entry in entries.values()}
        for spare in self._spares.glob("*"):
            if spare.name not in in_use:
                spare.unlink()


def is_lasting(file: str) -> bool:
    """Whether Edge never writes to this file of a shard once it is made."""
    return file.startswith("shard/") and bool(_LASTING.fullmatch(file))


def _essence(entries: dict[str, Entry]) -> dict[str, object]:
    """What is worth writing a new seal for. Every load touches some small files, so not their stamps."""
    is_bulky = re.compile(r"/(page_|chunk_|wal/|quantized)").search
    return {
        file: entry if is_lasting(file) or is_bulky(file) else entry.digest for file, entry in entries.items()
    }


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


def _stamps_under(root: str, folder: str) -> Iterator[tuple[str, str]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{root}/{folder}") as children:
        for child in children:
            is_scrap = child.name == "temp_segments" or child.name.endswith(".deleted")
            if child.name.startswith(".") or (is_scrap and child.is_dir()):
                continue
            if child.is_dir():
                yield from _stamps_under(root, f"{folder}/{child.name}")
            else:
                yield f"{folder}/{child.name}", _stamp(child.stat())
