"""Bringing the model to the workers' machines, once for each. No worker downloads or exports one."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import ray
import xxhash
from filelock import FileLock

from hvdb.files import cache_root, make_own_folder
from hvdb.ports import Encoder

_PIECE_BYTES = 32 << 20


@runtime_checkable
class Shippable(Protocol):
    """What an encoder may offer as well. Without it, each worker opens the model by its name."""

    def image_files(self) -> list[Path]:
        """Files of one folder. A folder with copies of them is a model that embeds images alike."""


class _Packed(NamedTuple):
    name: str
    checksum: str
    pieces: list[Any]  # in Ray's object store, from which a machine fetches them only if it asks


@dataclass(frozen=True)
class Parcel:
    name: str  # by which the model can be opened without its files
    fingerprint: str
    cache: str = ""  # the driver's
    folder: str = ""
    files: tuple[_Packed, ...] = ()

    @classmethod
    def of(cls, encoder: Encoder, *, stays_here: bool) -> "Parcel":
        info = encoder.info
        if stays_here or not isinstance(encoder, Shippable):
            return cls(info.source if isinstance(encoder, Shippable) else info.name, info.fingerprint)
        files = encoder.image_files()
        return cls(
            info.name, info.fingerprint, str(cache_root()), str(files[0].parent), tuple(map(_pack, files))
        )

    def unpack(self) -> str:
        """The model's name on this machine."""
        if not self.files:
            return self.name
        if self.cache == str(cache_root()) and not self._lacking(Path(self.folder)):
            return self.folder
        received = make_own_folder(cache_root() / "received")
        folder = received / self.fingerprint
        with FileLock(received / f".{self.fingerprint}.lock"):
            folder.mkdir(exist_ok=True)
            for file in self._lacking(folder):
                with (folder / file.name).open("wb") as stream:
                    for piece in file.pieces:
                        stream.write(ray.get(piece))
        return str(folder)

    def _lacking(self, folder: Path) -> list[_Packed]:
        return [file for file in self.files if _checksum(folder / file.name) != file.checksum]


def _pack(file: Path) -> _Packed:
    with file.open("rb") as stream:
        pieces = [ray.put(piece) for piece in iter(partial(stream.read, _PIECE_BYTES), b"")]
    return _Packed(file.name, _checksum(file), pieces)


def _checksum(file: Path) -> str:
    """Nothing for a missing file."""
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
