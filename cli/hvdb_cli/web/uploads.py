"""Query images that a visitor hands in."""

import xxhash
from PIL import Image

import hvdb
from hvdb.errors import NotFoundError
from hvdb_cli.web.recent import Recent

_KEPT = 32
_SIDE = 1024
_MAX_PIXELS = 210_000_000


class Uploads:
    def __init__(self) -> None:
        self._images = Recent[Image.Image](_KEPT)

    def add(self, data: bytes) -> str:
        image = hvdb.read_image(data, _SIDE, _MAX_PIXELS)
        token = xxhash.xxh3_128_hexdigest(data)
        image.thumbnail((2 * _SIDE, 2 * _SIDE))
        image.info.clear()  # it is upright sRGB now, and must not be converted twice
        self._images.put(token, image)
        return token

    def get(self, token: str) -> Image.Image:
        if image := self._images.get(token):
            return image
        raise NotFoundError("That uploaded image is no longer kept. Drop it in again.")
