"""A base for formats whose pixels another library decodes.

`_open`, `_mode` and `_size` are the interface that Pillow documents for image plugins.
"""

from typing import IO, Any

from PIL import Image, ImageFile


class DeferredImage(ImageFile.ImageFile):
    """A Pillow image whose `_open` reads the header, and whose `_decode` runs when it is loaded."""

    def _decode(self, file: IO[bytes]) -> Image.Image:
        raise NotImplementedError

    def load(self) -> Any:
        if self.fp is not None:
            self.fp.seek(0)
            decoded = self._decode(self.fp)
            decoded.load()
            self.im, self._mode, self._size = decoded.im, decoded.mode, decoded.size
            self.palette, self.fp = decoded.palette, None
        return Image.Image.load(self)
