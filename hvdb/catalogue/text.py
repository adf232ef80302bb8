"""Reading a text file of unknown encoding."""

import io
import locale
import re
from pathlib import Path
from typing import TextIO

from hvdb.errors import InputError
from hvdb.files import StrPath, require_file
from hvdb.progress import log

BYTE_ORDER_MARK = "\ufeff"
FENCE = re.compile(r"(`{3,}|~{3,}) *[\w-]*")  # Markdown's, around text that was pasted from a chat

# The Latin code pages cannot be told apart in a short file, so only the Western one and this system's count.
_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "cp932",
    "gb18030",
]
_ENCODINGS += [locale.getencoding()] if locale.getencoding().startswith("cp125") else []


def require_file_within(path: StrPath, max_bytes: int) -> Path:
    """The path of a file that is there and not too large.

    Raises:
        InputError: It is missing, a folder, or larger than `max_bytes`.
    """
    file = require_file(path)
    if file.is_dir():
        raise InputError(f"{file} is a folder, and a file is needed.")
    if file.stat().st_size > max_bytes:
        raise _too_large(file, max_bytes)
    return file


def open_text(path: StrPath, max_bytes: int) -> TextIO:
    """A file's text as a stream that can be rewound, with its line ends as they are.

    It is decoded as it is read, because one emoji makes a Python string take four bytes a letter.

    Raises:
        InputError: The file is missing, larger than `max_bytes`, not text, or damaged.
    """
    import chardet  # a search that only writes a table needs none

    file = require_file_within(path, max_bytes)
    with file.open("rb") as stream:
        data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:  # a pipe states no size
        raise _too_large(file, max_bytes)
    encoding = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS)["encoding"]
    if not encoding:
        raise _not_text(file)
    text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
    _require_sound(text, file)
    if not encoding.lower().startswith(("utf", "ascii")):
        log.warning(
            "%s names no encoding, and was read as %s. If letters look wrong, save it as UTF-8.",
            file,
            encoding,
        )
    return text


def read_text(path: StrPath, max_bytes: int) -> str:
    """The whole text of a small file. It raises what `open_text` does."""
    return open_text(path, max_bytes).read().lstrip(BYTE_ORDER_MARK)


def _require_sound(text: TextIO, file: Path) -> None:
    """Read it through once, so that damage is reported before any row is used. A crash may leave NULs."""
    try:
        while piece := text.read(1 << 20):
            if "\0" in piece:
                raise _not_text(file)
    except UnicodeError as error:
        raise _not_text(file) from error
    text.seek(0)


def _not_text(file: Path) -> InputError:
    return InputError(
        f"{file} is not a text file, or holds a NUL or a broken character. "
        "Save it as XLSX or CSV, or as plain text."
    )


def _too_large(file: Path, max_bytes: int) -> InputError:
    return InputError(f"{file} is larger than the limit of {max_bytes >> 20} MB.")
