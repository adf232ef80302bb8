"""Where hvdb keeps its data, and how it writes there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hvdb.errors import InputError, NotFoundError, suggest

StrPath = str | os.PathLike[str]

# A folder that holds this file is hvdb's own, and `ingest` does not look for photos in it.
OWN_DATA_MARKER = ".hvdb-data"


def default_database() -> Path:
    import platformdirs

    return platformdirs.user_data_path("hvdb", appauthor=False)


def cache_root() -> Path:
    """The folder for exported models and thumbnails: HVDB_CACHE, or else your cache folder."""
    if chosen := os.environ.get("HVDB_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("hvdb", appauthor=False)


def make_own_folder(folder: Path) -> Path:
    if not (folder / OWN_DATA_MARKER).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OWN_DATA_MARKER).touch()
    return folder


def absolute(path: StrPath) -> str:
    """Links are kept as typed, so that a key does not change when a link is pointed elsewhere."""
    return os.path.abspath(os.path.expanduser(path))


def require_file(path: StrPath) -> Path:
    """The path, or an error that offers similar names from its folder."""
    path = Path(os.path.expanduser(path))
    if not os.path.exists(path):
        siblings = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and path.parent.is_dir() else []
        raise NotFoundError(f"{path} does not exist.{suggest(path.name, siblings)}")
    return path


def require_vacant(folder: StrPath) -> Path:
    folder = Path(absolute(folder))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not empty. Choose another --out.")
    return folder


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(final: Path) -> Iterator[Path]:
    """A scratch folder that becomes `final` if the block succeeds. The caller keeps other writers out."""
    staging = final.with_name(f".{final.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        staging.rename(final)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
