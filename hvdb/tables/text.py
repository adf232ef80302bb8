"""Reading a text file of unknown encoding."""

import locale

import chardet

from hvdb.errors import InputError
from hvdb.files import StrPath, require_file
from hvdb.progress import log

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


def read_text(path: StrPath, max_bytes: int) -> str:
    file = require_file(path)
    if file.is_dir():
        raise InputError(f"{file} is a folder, and a text file is needed.")
    with file.open("rb") as stream:
        if file.stat().st_size > max_bytes or len(data := stream.read(max_bytes + 1)) > max_bytes:
            raise InputError(f"{file} is larger than the limit of {max_bytes >> 20} MB.")
    encoding = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS)["encoding"]
    text = data.decode(encoding, errors="replace") if encoding else "\0"
    if "\0" in text:
        raise InputError(f"{file} is not a text file. Save it as CSV or plain text.")
    if not str(encoding).lower().startswith(("utf", "ascii")):
        log.warning(
            "%s names no encoding, and was read as %s. If letters look wrong, save it as UTF-8.",
            file,
            encoding,
        )
    return text.lstrip("\ufeff")
