"""The boxes of which JPEG XL, JPEG 2000, CR3 and MP4 files are made."""

from collections.abc import Iterator
from typing import IO

LARGEST_METADATA = 16 << 20
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_EXIF_UUIDS = (b"JpgTiffExif->JP2", bytes.fromhex("0537cdab9d0c4431a72afa561f2a113e"))  # ExifTool's, Adobe's


def boxes(file: IO[bytes], position: int = 0, end: int | None = None) -> Iterator[tuple[bytes, int]]:
    """The name and length of each box, with the file placed at its content."""
    end = file.seek(0, 2) if end is None else end
    while position + 8 <= end:
        file.seek(position)
        size, name = int.from_bytes(file.read(4)), file.read(4)
        if size == 1:
            size = int.from_bytes(file.read(8))
        position = position + size if size >= 8 else end  # a size of 0 means the rest of the file
        yield name, max(0, position - file.tell())


def nested_box(file: IO[bytes], *names: bytes) -> bytes:
    """The content of the box that these names lead to, each inside the one before. Empty if there is none."""
    start, end = 0, file.seek(0, 2)
    for wanted in names:
        length = next((length for name, length in boxes(file, start, end) if name == wanted), 0)
        start, end = file.tell(), file.tell() + length
    return file.read(min(end - start, LARGEST_METADATA))


def metadata_in_uuid_boxes(file: IO[bytes]) -> dict[str, bytes]:
    """The "exif" and "xmp" that JPEG 2000 and Canon's CR3 keep in boxes marked by a UUID."""
    found = {}
    for name, length in boxes(file):
        if name == b"uuid" and 16 < length < LARGEST_METADATA:
            uuid = file.read(16)
            if uuid == _XMP_UUID or uuid in _EXIF_UUIDS:
                found["xmp" if uuid == _XMP_UUID else "exif"] = file.read(length - 16)
    return found
