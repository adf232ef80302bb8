"""Where hvdb keeps its data, and how it writes there."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from hvdb.errors import InputError, NotFoundError, suggest

StrPath = str | os.PathLike[str]

# A folder that holds this file is hvdb's own, and `ingest` does not look for photos in it.
OWN_DATA_MARKER = ".hvdb-data"
PRIVATE_FOLDER = 0o700

_URL = re.compile(r"[A-Za-z][\w+.:-]+://")  # one letter would be a drive
_URL_AS_A_PATH = re.compile(r"[A-Za-z][\w+.-]+:[/\\]")  # pathlib drops one of the two slashes


class Status(NamedTuple):
    """What a folder's listing says of a file. While it stays the same, so does the file."""

    size: int
    mtime_ns: int
    inode: int = 0
    ctime_ns: int = 0
    etag: str | None = None  # a server's mark of the content

    @classmethod
    def of(cls, status: os.stat_result) -> "Status":
        return cls(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)


def default_database() -> Path:
    import platformdirs

    return platformdirs.user_data_path("hvdb", appauthor=False)


def cache_root() -> Path:
    """The folder for exported models and thumbnails: HVDB_CACHE, or else your cache folder."""
    if chosen := os.environ.get("HVDB_CACHE"):
        return _with_private_caches(Path(chosen).expanduser())
    import platformdirs

    return _with_private_caches(platformdirs.user_cache_path("hvdb", appauthor=False))


@cache
def _with_private_caches(root: Path) -> Path:
    """Only hvdb's own folders are closed to others: the root may be one that they share, such as /tmp."""
    with suppress(OSError):
        for folder in root.iterdir():
            with suppress(OSError):  # it is someone else's, or on a read-only disk
                if not folder.is_symlink() and (folder / OWN_DATA_MARKER).exists():
                    folder.chmod(folder.stat().st_mode & PRIVATE_FOLDER)
    return root


def config_root() -> Path:
    """The folder for your settings: HVDB_CONFIG, or else the system's place for them."""
    if chosen := os.environ.get("HVDB_CONFIG"):
        return Path(chosen).expanduser()
    import platformdirs

    # Where the system keeps data and settings together, the folder "hvdb" is the default database.
    return platformdirs.user_config_path("hvdb-settings", appauthor=False)


def make_own_folder(folder: Path) -> Path:
    """A new one is its owner's alone."""
    if not (folder / OWN_DATA_MARKER).exists():
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        (folder / OWN_DATA_MARKER).touch()
    return folder


def is_url(path: object) -> bool:
    return isinstance(path, str) and "://" in path and _URL.match(path) is not None


def absolute(path: StrPath) -> str:
    """Links are kept as typed, so that a key does not change when a link is pointed elsewhere.

    A URL loses the slash at its end, and a file:// URL becomes a path.
    """
    if not is_url(path):
        return os.path.abspath(os.path.expanduser(path))
    scheme, _, rest = str(path).partition("://")
    if scheme.lower() not in ("file", "local"):
        return f"{scheme.lower()}://{rest.rstrip('/')}"
    local = re.sub(r"^localhost(?=/)|^/(?=[A-Za-z]:)", "", rest)
    return absolute(local if os.path.exists(local) else unquote(local))


def is_misplaced_url(path: StrPath) -> bool:
    """Whether a URL was given where only a local path will do."""
    start = _URL_AS_A_PATH.match(os.fspath(path))
    return start is not None and not os.path.exists(start[0])


def output_path(path: StrPath) -> Path:
    if is_misplaced_url(path):
        raise InputError("hvdb writes only to local files and folders, and this is a URL.")
    return Path(absolute(path))


def require_file(path: StrPath) -> Path:
    """The path, or an error that offers similar names from its folder."""
    path = Path(os.path.expanduser(path))
    if is_misplaced_url(path):
        raise NotFoundError("Only a local file will do here, and this is a URL. Download it first.")
    if not os.path.exists(path):
        siblings = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and path.parent.is_dir() else []
        raise NotFoundError(f"{path} does not exist.{suggest(path.name, siblings)}")
    return path


def require_vacant(folder: StrPath) -> Path:
    folder = output_path(folder)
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
