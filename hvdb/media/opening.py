"""Opening a file, and turning whatever goes wrong with it into an ImageError."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO, BinaryIO

import xxhash

from hvdb.errors import ImageError, first_line
from hvdb.files import StrPath


def open_source(source: StrPath | bytes) -> BinaryIO:
    """Open a file for reading.

    Args:
        source: A path, or a file's content.

    Returns:
        The open file, which the caller closes.

    Raises:
        ImageError: The file is missing, unreadable, empty or not a regular one.
    """
    if isinstance(source, bytes):
        return BytesIO(source)
    if "\0" in os.fspath(source):
        raise ImageError("not a possible file name")
    try:
        status = os.stat(source)
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not a regular file")  # opening a FIFO would block
        if not status.st_size:
            raise ImageError("empty file")
        return open(source, "rb")
    except OSError as error:
        raise ImageError(first_line(error)) from error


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


@contextmanager
def as_image_errors(kind: str = "image") -> Iterator[None]:
    """Decoders fail on damaged files with every kind of exception. This makes each an ImageError."""
    try:
        yield
    except ImageError:
        raise
    except MemoryError as error:
        raise ImageError("not enough memory to decode it") from error
    except ImportError as error:
        raise ImageError(f"its decoder is not installed: {first_line(error)}") from error
    except Exception as error:
        is_the_systems = isinstance(error, OSError) and error.errno is not None
        reason = first_line(error)
        raise ImageError(reason if is_the_systems else f"damaged {kind}: {reason}") from error
