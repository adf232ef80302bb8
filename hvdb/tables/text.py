"""Reading a text file of unknown encoding."""

import chardet

from hvdb.errors import InputError
from hvdb.files import StrPath, require_file


def read_text(path: StrPath, max_bytes: int) -> str:
    file = require_file(path)
    if file.is_dir():
        raise InputError(f"{file} is a folder, and a text file is needed.")
    with file.open("rb") as stream:
        data = stream.read(max_bytes + 1) if not file.is_file() or file.stat().st_size <= max_bytes else None
    if data is None or len(data) > max_bytes:
        raise InputError(f"{file} is larger than the limit of {max_bytes >> 20} MB.")
    encoding = chardet.detect(data, max_bytes=max_bytes)["encoding"]
    text = data.decode(encoding, errors="replace") if encoding else "\0"
    if "\0" in text:
        raise InputError(f"{file} is not a text file. Save it as CSV or plain text.")
    return text.lstrip("\ufeff")
