"""One read of one open file gives its hash, its facts and its pixels, so that they cannot disagree."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from PIL import Image

from hvdb.media.decode import MAX_PIXELS, _opened, content_hash, decode
from hvdb.schema.facts import Facts


class Picture(NamedTuple):
    image: Image.Image  # upright sRGB, perhaps smaller than the original
    time: float | None = None  # of a video's frame, in seconds


class MediaFile:
    def __init__(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        self.size, self.mtime_ns = status.st_size, status.st_mtime_ns
        self._data = file.read()
        self.hash = content_hash(self._data)

    def facts(self) -> Facts:
        decoded = decode(self._data, 8)
        return Facts(width=decoded.width, height=decoded.height, taken=decoded.taken, camera=decoded.camera)

    def pictures(self, side: int, max_pixels: int = MAX_PIXELS) -> list[Picture]:
        return [Picture(decode(self._data, side, max_pixels).image)]


@contextmanager
def open_media(path: str, sidecars: Sequence[str] = ()) -> Iterator[MediaFile]:
    with _opened(path) as file:
        yield MediaFile(file)
