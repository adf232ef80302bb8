"""Opening a file, and turning whatever goes wrong with it into an ImageError."""

import os
import stat
from io import BytesIO
from typing import IO, BinaryIO

import xxhash

from hvdb.errors import ImageError, first_line
from hvdb.files import Status, StrPath, is_url

EMPTY = "empty file"


def open_source(source: StrPath | bytes, status: Status | None = None, *, peek: bool = False) -> BinaryIO:
    """Open an asset's file, local or remote. Every reader comes through here.

    Args:
        source: A path, a URL, or a file's content. Only a URL that the user has named is fetched.
        status: What a listing has said of a remote file, which saves a request.
        peek: Whether only a little of a remote file will be read.

    Returns:
        The open file, which the caller closes.

    Raises:
        ImageError: The file is missing, unreadable, empty or not a regular one, or its URL is not allowed.
    """
    if isinstance(source, bytes):
        return BytesIO(source)
    status = status if status and is_url(source) else status_of(source)
    if not status.size:
        raise ImageError(EMPTY)
    try:
        if is_url(source):
            from hvdb.sources.remote.reading import open_remote

            return open_remote(str(source), status, peek=peek)
        return open(source, "rb")
    except OSError as error:
        raise ImageError(first_line(error)) from error


def status_of(path: StrPath) -> Status:
    """The status of a regular file, local or remote. Raises ImageError."""
    if "\0" in os.fspath(path):
        raise ImageError("not a possible file name")
    try:
        if is_url(path):
            from hvdb.sources.remote.reading import remote_status

            return remote_status(str(path))
        status = os.stat(path)
    except OSError as error:
        raise ImageError(first_line(error)) from error
    if not stat.S_ISREG(status.st_mode):
        raise ImageError("not a regular file")  # opening a FIFO would block
    return Status.of(status)


def hash_of(file: BinaryIO) -> str:
    """The XXH3-128 of an open file's whole content."""
    digest = xxhash.xxh3_128()
    file.seek(0)
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


def head_of(file: IO[bytes], length: int) -> bytes:
    """The first bytes of an open file, or all of them for a length of -1."""
    file.seek(0)
    return file.read(length)


class as_image_errors:
    """Decoders fail on damaged files with every kind of exception. This context makes each an ImageError."""

    def __init__(self, kind: str = "image") -> None:
        self._kind = kind

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, ImageError):
            raise ImageError(self._reason(error)) from error

    def _reason(self, error: Exception) -> str:
        if isinstance(error, MemoryError):
            return "not enough memory to decode it"
        if isinstance(error, ImportError):
            return f"its decoder is not installed: {first_line(error)}"
        if isinstance(error, OSError) and error.errno is not None:
            return first_line(error)  # the system's complaint, and not a decoder's
        ffmpegs_words = getattr(error, "strerror", None)  # without its number and the file's name
        return f"damaged {self._kind}: {ffmpegs_words or first_line(error)}"
