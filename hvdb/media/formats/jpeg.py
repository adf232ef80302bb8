"""JPEG, including files that are whole but for the marker at their end."""

import re
from io import BytesIO

from PIL import Image, ImageFile

from hvdb.media.opening import head_of

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # but not an escaped byte, a restart or padding
_START_OF_SCAN = 0xDA
_BETWEEN_SCANS = (_START_OF_SCAN, 0xC4, 0xDB, 0xDD)  # and tables, and the restart interval
_END = b"\xff\xd9"
_FILLER = bytes(range(1, 255)) * 4


def load(image: Image.Image, side: int) -> Image.Image:
    """Decode a JPEG at the smallest scale that leaves a short side of `side`.

    Raises:
        OSError: Part of the picture is missing or damaged.
    """
    assert isinstance(image, ImageFile.ImageFile) and image.fp is not None
    file = image.fp
    try:
        return _load_scaled(image, side)
    except OSError:
        data = head_of(file, -1)
        data = data[: _end_of_scans(data)]
        mended, padded = (
            _load_scaled(Image.open(BytesIO(data + ending), formats=["JPEG"]), side)
            for ending in (_END, _FILLER + _END)
        )
        # A decoder that has all of the picture ignores what follows. One that lacks some decodes the filler.
        if mended.tobytes() != padded.tobytes():
            raise
        return mended


def _load_scaled(image: Image.Image, side: int) -> Image.Image:
    image.draft(None, (side, side))
    image.load()
    return image


def _end_of_scans(data: bytes) -> int:
    """Where the end marker belongs: before whatever a phone has appended."""
    position, is_past_header = 2, False
    while found := _MARKER.search(data, position):
        marker = found[0][1]
        if is_past_header and marker not in _BETWEEN_SCANS:
            return found.start()
        is_past_header |= marker == _START_OF_SCAN
        position = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
    return len(data)
