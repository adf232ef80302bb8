"""A still picture: what its header says, and its pixels upright and in sRGB."""

import threading
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from hvdb.errors import ImageError
from hvdb.media import color, color_spaces, exif_tags
from hvdb.media.containers import is_archive
from hvdb.media.formats import allow_pixels, jpeg, open_image
from hvdb.media.picture import Size, check_size, turn_between, upright, upright_size
from hvdb.sources.rules import ARCHIVE

# A search by a JPEG needs neither the rarer formats nor the metadata, so they are imported on first use.
if TYPE_CHECKING:
    from hvdb.media.formats.raw import RawFile
    from hvdb.media.metadata.metadata_values import MetadataValues, StatedOrientation

_LARGE_PIXELS = 40_000_000
_one_large_image = threading.Lock()  # so that memory does not multiply by the number of threads


class Photo:
    """A photo whose header has been read. Only `render` decodes pixels.

    Attributes:
        size: Its full width and height, upright.
    """

    def __init__(self, source: BinaryIO | Image.Image) -> None:
        self._source = source
        self._image, self._raw = self._identify()
        self._is_spent = False  # Pillow decodes an image once, at one scale
        self.size = self._upright_size()

    @cached_property
    def metadata(self) -> "list[MetadataValues]":
        """What each kind of metadata in the file says, the most trusted first."""
        from hvdb.media.metadata import embedded

        if self._raw:
            return self._raw.metadata
        image = self._unspent_image()
        assert image is not None
        return embedded.read(image)

    def render(self, side: int, max_pixels: int) -> Image.Image:
        """The first frame, scaled down where that is cheap, but to a short side of no less than `side`."""
        if isinstance(self._source, Image.Image):
            return self._finish(self._source, side)
        check_size(self.size, max_pixels)
        allow_pixels(max_pixels)
        image = self._unspent_image()
        self._image, self._is_spent = None, True
        if image is None:
            from hvdb.media.formats import raw

            image = raw.develop(self._source)
        check_size(image.size, max_pixels)
        with _one_large_image if image.width * image.height > _LARGE_PIXELS else nullcontext():
            if image.format in ("JPEG", "MPO"):
                image = jpeg.load(image, side)
            return self._finish(image, side)

    def turn_for(self, stated: "StatedOrientation | None") -> int:
        """How to turn what `render` gives, so that a sidecar's orientation replaces the file's own."""
        if not stated:
            return 1
        if self._raw:
            own = self._raw.orientation
        else:
            image = self._unspent_image()
            assert image is not None
            turned_by_decoder = image.info.get("original_orientation")  # in HEIF and JPEG XL
            if turned_by_decoder and stated.orientation == 1:  # a program noted the picture as it got it
                return 1
            own = turned_by_decoder or exif_tags.orientation(image)
        (width, height), (stated_width, stated_height) = upright_size(self.size, own), stated.size
        # A RAW file's sidecar is also that of its exported JPEG, whose pixels have been turned.
        is_for_other_pixels = (width - height) * (stated_width - stated_height) < 0
        return 1 if is_for_other_pixels else turn_between(own, stated.orientation)

    def _unspent_image(self) -> Image.Image | None:
        return self._identify()[0] if self._is_spent else self._image

    def _identify(self) -> "tuple[Image.Image | None, RawFile | None]":
        if isinstance(self._source, Image.Image):
            return self._source, None
        image = open_image(self._source)
        if image is not None and image.format != "TIFF":
            return image, None
        if is_archive(self._source):
            raise ImageError(ARCHIVE)
        from hvdb.media.formats import raw, tiff

        # Most RAW formats are TIFFs, in which Pillow would find only a tiny thumbnail.
        if raw_file := raw.read(self._source):
            return raw_file.preview, raw_file
        image = image or tiff.open_white_is_zero(self._source)
        if image is None:
            raise ImageError(tiff.layout_problem(self._source) or "not an image in a format that hvdb reads")
        return image, None

    def _upright_size(self) -> Size:
        if self._raw:
            return upright_size(self._raw.size, self._raw.orientation)
        assert self._image is not None
        if self._image.format == "TIFF":  # Pillow gives its size already turned
            return self._image.size
        return upright_size(self._image.size, exif_tags.orientation(self._image))

    def _finish(self, image: Image.Image, side: int) -> Image.Image:
        space = color_spaces.declared_by(image)
        image.load()
        # Read after loading: the TIFF and HEIF decoders turn the pixels themselves, and clear the tag.
        orientation = self._raw.orientation if self._raw else exif_tags.orientation(image)
        profile = image.info.get("icc_profile")
        image = color.to_8_bit(image)
        # A box filter down to three times the final size is not visible after the final resampling.
        if (factor := min(image.size) // (3 * side)) > 1:
            image = image.reduce(factor)
        return upright(color.to_srgb(image, space or profile), orientation)
