"""Opening remote files: piece by piece for a look, or as a download where all of it is needed."""

import errno
import io
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import unquote

from hvdb.errors import InputError, NotFoundError, first_line
from hvdb.files import Status, absolute, is_url
from hvdb.sources.remote import requests
from hvdb.sources.remote.allowed import allow, require_allowed
from hvdb.sources.remote.urls import is_on_the_web, name_of, require_plain, without_secrets

LARGEST_PIECE = 32 << 20
_FIRST_PIECE = 1 << 18
_LARGEST_IN_MEMORY = 1 << 20


@dataclass(frozen=True)
class Download:
    """A remote file at hand, with its sidecars' contents by their URLs. Whoever reads it closes it."""

    file: BinaryIO
    status: Status
    sidecars: dict[str, bytes]


def remote_status(url: str) -> Status:
    require_allowed(url)
    return requests.status_of(url)


def open_remote(url: str, status: Status | None = None, *, peek: bool = False) -> BinaryIO:
    """A photo comes in one request. Of a larger file, or for a `peek`, only what is read is fetched."""
    require_allowed(url)
    size = (status or requests.status_of(url)).size
    first_piece = _FIRST_PIECE if peek or size > LARGEST_PIECE else size
    return io.BufferedReader(_Pieces(url, size, first_piece))


def download(url: str, status: Status | None = None, sidecars: Sequence[str] = ()) -> Download:
    """Fetch a whole file. The sidecars are those that its folder's listing showed."""
    require_allowed(url)
    status = status or requests.status_of(url)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY))
        _copy(url, status.size, file)
        contents = {each: requests.read_range(each, 0, LARGEST_PIECE) for each in sidecars}
        on_failure.pop_all()
    return Download(cast(BinaryIO, file), status, contents)


@contextmanager
def local_file(path: str) -> Iterator[Path]:
    """An asset's file on this machine: itself, or a temporary copy with its name and date. Raises OSError."""
    if not is_url(path):
        yield Path(path)
        return
    status = remote_status(path)
    name = unquote(name_of(path.partition("?")[0])) if is_on_the_web(path) else name_of(path)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, re.sub(r"[/\\:\0]", "_", name).lstrip(".") or "_")
        with copy.open("wb") as file:
            _copy(path, status.size, file)
        if status.mtime_ns:
            os.utime(copy, ns=(status.mtime_ns, status.mtime_ns))
        yield copy


def accept_named(typed: str) -> str:
    """Allow a file's URL that the user has typed, for this process. Returns it as hvdb spells it.

    Raises:
        InputError: The URL holds a credential, or its file system is not installed.
    """
    url = absolute(typed)
    require_plain(url)
    requests.require_driver(url)
    allow(url)
    return url


def fetch_named(typed: str, max_bytes: int) -> bytes:
    """The content of a file that the user has named. Raises InputError, or NotFoundError."""
    content = io.BytesIO()
    _copy_named(typed, max_bytes, content)
    return content.getvalue()


@contextmanager
def local_copy(typed: str, max_bytes: int) -> Iterator[Path]:
    """A temporary copy of a file that the user has named. An InputError about it names the URL."""
    shown = without_secrets(typed)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy").with_suffix(Path(name_of(shown).partition("?")[0]).suffix)
        with copy.open("wb") as file:
            _copy_named(typed, max_bytes, file)
        try:
            yield copy
        except InputError as error:
            raise type(error)(error.cause.replace(str(copy), shown), *error.remedies) from None


def _copy_named(typed: str, max_bytes: int, target: Any) -> None:
    url = accept_named(typed)
    shown = without_secrets(url)
    try:
        size = requests.status_of(url).size
        if size > max_bytes:
            raise InputError(f"{shown} has {size:,} bytes, and the limit is {max_bytes:,}.")
        _copy(url, size, target)
    except FileNotFoundError:
        raise NotFoundError(f"{shown} does not exist.") from None
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {first_line(error)}.") from None


def _copy(url: str, size: int, target: Any) -> None:
    done = 0
    while done < size:
        start, piece = _piece(url, done, done + LARGEST_PIECE, size)
        done += target.write(memoryview(piece)[done - start :])


def _piece(url: str, start: int, end: int, size: int) -> tuple[int, bytes]:
    """Bytes that include the range, and where they begin."""
    end = min(end, size)
    data = requests.read_range(url, start, end, size)
    if len(data) not in (end - start, size):
        raise OSError(errno.EIO, "it changed while it was read")
    return (0 if len(data) == size else start), data


class _Pieces(io.RawIOBase):
    """Keeps the last piece. While the reading runs straight on, each piece is larger than the last.

    fsspec's own file objects cannot seek on a web server that knows no ranges, and their reads would miss the
    retries and the hiding of credentials in `requests`.
    """

    def __init__(self, url: str, size: int, first_piece: int) -> None:
        self._url, self._size, self._first_piece = url, size, first_piece
        self._position = self._start = 0
        self._data = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        position, end = self._position, self._start + len(self._data)
        if position >= self._size:
            return 0
        if not self._start <= position < end:
            grown = min(4 * len(self._data), LARGEST_PIECE) if position == end else 0
            wanted = max(grown, self._first_piece)
            self._start, self._data = _piece(self._url, position, position + wanted, self._size)
        part = memoryview(self._data)[position - self._start :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)
