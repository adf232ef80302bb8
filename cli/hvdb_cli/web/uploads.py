"""Query images that a visitor hands in. Each is kept whole, as a crop may need all of its pixels."""

import threading
from typing import NamedTuple

import xxhash

import hvdb
from hvdb.errors import NotFoundError

_KEPT = 32
_KEPT_BYTES = 400 << 20
_THUMBNAIL_SIDE = 320
_MAX_PIXELS = 210_000_000


class _Upload(NamedTuple):
    file: bytes
    thumbnail: bytes


class Uploads:
    """Forgets those that were used longest ago."""

    def __init__(self) -> None:
        self._kept: dict[str, _Upload] = {}
        self._lock = threading.Lock()

    def add(self, data: bytes) -> str:
        image = hvdb.read_image(data, _THUMBNAIL_SIDE, _MAX_PIXELS)
        image.info.clear()  # it is upright sRGB now, and must not be converted twice
        token, upload = xxhash.xxh3_128_hexdigest(data), _Upload(data, hvdb.to_jpeg(image, _THUMBNAIL_SIDE))
        with self._lock:
            self._kept[token] = self._kept.pop(token, upload)
            while len(self._kept) > _KEPT or sum(len(file) for file, _ in self._kept.values()) > _KEPT_BYTES:
                del self._kept[next(iter(self._kept))]
        return token

    def get(self, token: str) -> bytes:
        return self._use(token).file

    def thumbnail(self, token: str) -> bytes:
        return self._use(token).thumbnail

    def _use(self, token: str) -> _Upload:
        with self._lock:
            if token not in self._kept:
                raise NotFoundError("That uploaded image is no longer kept. Drop it in again.")
            upload = self._kept[token] = self._kept.pop(token)
        return upload
