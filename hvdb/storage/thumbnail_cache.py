"""Thumbnails on this machine's disk, in a folder for each asset, so that they can go when it does."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from hvdb.files import OWN_DATA_MARKER, cache_root, make_own_folder, write_atomically
from hvdb.ports import PointId
from hvdb.schema.hit import Hit
from hvdb.schema.payload import OWN
from hvdb.storage.base import Repository

_LARGEST_CACHED = 512
_OF_A_COLLECTION = "collection-"


def cached_thumbnail(repository: Repository, id: PointId, path: str, size: int, hit: Hit) -> bytes:
    """`id` is that of any of the asset's points. Raises ImageError."""
    from hvdb.media.opening import status_of
    from hvdb.media.thumbnails import thumbnail

    status = status_of(path)
    view = hit.time, hit.region, hit.payload.get(OWN, {}).get("turn", 1)
    name = _digest(path, status.size, status.etag or status.mtime_ns, size, *view)
    file = _asset_folder(_collection_folder(repository), repository.asset_of(id)) / f"{name}.jpg"
    with suppress(OSError):
        return file.read_bytes()
    data = thumbnail(path, size, *view)
    if size <= _LARGEST_CACHED:
        write_cached(file, data)
    return data


def forget_thumbnails(repository: Repository, ids: Iterable[PointId]) -> None:
    """Call it before the points are deleted or replaced, so that a kill leaves no thumbnail behind."""
    _forget_unowned()
    collection = _collection_folder(repository)
    if os.path.isdir(collection):
        shutil.rmtree(derived_folder(repository), ignore_errors=True)
        for id in ids:
            shutil.rmtree(_asset_folder(collection, repository.asset_of(id)), ignore_errors=True)


def forget_all_thumbnails(repository: Repository) -> None:
    _forget_unowned()
    shutil.rmtree(_collection_folder(repository), ignore_errors=True)


def derived_folder(repository: Repository) -> Path:
    """For what is worked out from many pictures. It goes when any of them does."""
    return _collection_folder(repository) / "derived"


def write_cached(file: Path, data: bytes) -> None:
    with suppress(OSError):  # a cache that cannot be written only costs time
        make_own_folder(_root())
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, data)


def _forget_unowned() -> None:
    """Thumbnails outside every collection's folder may be of any asset."""
    with suppress(OSError):
        for folder in _root().iterdir() if (_root() / OWN_DATA_MARKER).exists() else ():
            if not folder.name.startswith(_OF_A_COLLECTION):
                shutil.rmtree(folder, ignore_errors=True)


def _root() -> Path:
    return cache_root() / "thumbnails"


def _collection_folder(repository: Repository) -> Path:
    """The uid holds however the database is named, but only a collection of hvdb's always has one."""
    if repository.is_sole_writer:
        return _root() / (_OF_A_COLLECTION + _digest(repository.record.uid))
    return _root() / (_OF_A_COLLECTION + _digest(repository.store.location, repository.name))


def _asset_folder(collection: Path, asset: PointId) -> Path:
    name = _digest(asset)
    return collection / name[:2] / name


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())
