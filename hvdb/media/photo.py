"""A still picture: what its header says, and its pixels upright and in sRGB."""

import threading
from contextlib import nullcontext
from typing import BinaryIO

from PIL import Image

from hvdb.errors import ImageError
from hvdb.media import color, color_spaces
from hvdb.media.formats import allow_pixels, jpeg, open_image, raw, tiff
from hvdb.media.metadata import embedded, exif
from hvdb.media.metadata.metadata_values import MetadataValues
from hvdb.media.picture import Size, check_size, upright, upright_size

_LARGE_PIXELS = 40_000_000
_one_large_image = threading.Lock()  # so that memory does not multiply by the number of threads


class Photo:
    """A photo whose header has been read. Only `render` decodes pixels.

    Attributes:
        size: Its full width and height, upright.
        metadata: What its metadata says, the most trusted first.
    """

    def __init__(self, source: BinaryIO | Image.Image) -> None:
        self._source = source
        self._image, self._raw = self._identify()
        self._is_spent = False  # Pillow decodes an image once, at one scale
        self.metadata = self._read_metadata()
        self.size = self._upright_size()

    def render(self, side: int, max_pixels: int) -> Image.Image:
        """The first frame, scaled down where that is cheap, but to a short side of no less than `side`."""
        if isinstance(self._source, Image.Image):
            return self._finish(self._source, side)
        check_size(self.size, max_pixels)
        allow_pixels(max_pixels)
        image = self._identify()[0] if self._is_spent else self._image
        self._image, self._is_spent = None, True
        if image is None:
            image = raw.develop(self._source)
        check_size(image.size, max_pixels)
        with _one_large_image if image.width * image.height > _LARGE_PIXELS else nullcontext():
            if image.format in ("JPEG", "MPO"):
                image = jpeg.load(image, side)
            return self._finish(image, side)

    def _identify(self) -> tuple[Image.Image | None, raw.Original | None]:
        if isinstance(self._source, Image.Image):
            return self._source, None
        image = open_image(self._source)
        # Most RAW formats are TIFFs, in which Pillow would find only a tiny thumbnail.
        if (image is None or image.format == "TIFF") and (original := raw.read(self._source)):
            return original.preview, original
        if image is None:
            raise ImageError(tiff.layout_problem(self._source) or "not an image in a format that hvdb reads")
        return image, None

    def _read_metadata(self) -> list[MetadataValues]:
        if self._raw:
            return self._raw.metadata
        assert self._image is not None
        return embedded.read(self._image)

    def _upright_size(self) -> Size:
        if self._raw:
            return upright_size(self._raw.size, self._raw.orientation)
        assert self._image is not None
        if self._image.format == "TIFF":  # Pillow gives its size already turned
            return self._image.size
        return upright_size(self._image.size, exif.orientation(self._image))

    def _finish(self, image: Image.Image, side: int) -> Image.Image:
        space = color_spaces.declared_by(image)
        image.load()
        # Read after loading: the TIFF and HEIF decoders turn the pixels themselves, and clear the tag.
        orientation = self._raw.orientation if self._raw else exif.orientation(image)
        profile = image.info.get("icc_profile")
        image = color.to_8_bit(image)
        # A box filter down to three times the final size is not visible after the final resampling.
        if (factor := min(image.size) // (3 * side)) > 1:
            image = image.reduce(factor)
        return upright(color.to_srgb(image, space or profile), orientation)
