"""Telling a file's format from its content, and reading the formats that Pillow cannot read alone."""

import struct
from typing import BinaryIO

from PIL import Image, JpegImagePlugin

from hvdb.media.color_spaces import ColorSpace
from hvdb.media.formats.boxes import metadata_in_uuid_boxes
from hvdb.media.opening import head_of
from hvdb.schema.limits import MAX_PIXELS

# JPEG comes first and is imported above, so that the commonest files load none of Pillow's other plugins.
_PILLOW_FORMATS = (JpegImagePlugin.JpegImageFile.format, "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000")
_NOT_THIS_FORMAT = (SyntaxError, IndexError, TypeError, struct.error)  # as Pillow's plugins say it
_AVIF_HEADER_BYTES = 1 << 16


def open_image(file: BinaryIO) -> Image.Image | None:
    """Read an image's header.

    Args:
        file: An open file, which must stay open until the image is loaded.

    Returns:
        The image, not yet decoded, or None if it is in no format that hvdb knows. Where the header
        names a colour space that must be converted, that is `info["color_space"]`.
    """
    allow_pixels(MAX_PIXELS)
    head = head_of(file, 16)
    file.seek(0)
    if head.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        from hvdb.media.formats.jpeg_xl import JpegXlImage

        return JpegXlImage(file)
    if head.startswith(b"MM\0\x2b"):
        from hvdb.media.formats.tiff import BigEndianTiffImage

        return BigEndianTiffImage(file)
    if head.startswith(b"8BPS"):
        from hvdb.media.formats.psd import PsdImage

        return PsdImage(file)
    if head.startswith(b"\x89PNG"):
        from hvdb.media.formats.png import open_png

        return open_png(file)
    formats: tuple[str, ...] = _PILLOW_FORMATS
    if head[4:8] == b"ftyp":
        from pillow_heif import register_heif_opener

        register_heif_opener()
        formats += ("HEIF",)
    image = _open_with_pillow(file, head, formats)
    if image is None:
        return None
    if image.format == "JPEG2000":
        image.info.update(metadata_in_uuid_boxes(file).items())
    if (space := _named_space(image, file)) and space.is_hdr:
        image.info["color_space"] = space
    return image


def allow_pixels(max_pixels: int) -> None:
    """Raise Pillow's own limit, which has no setting for a single call, to hvdb's."""
    if Image.MAX_IMAGE_PIXELS is not None and max_pixels > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixels


def _open_with_pillow(file: BinaryIO, head: bytes, formats: tuple[str, ...]) -> Image.Image | None:
    """Like `Image.open`, which would refuse even the header of a very large image."""
    for name in formats:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(head):
            file.seek(0)
            try:
                return factory(file, "")
            except _NOT_THIS_FORMAT:
                continue
    return None


def _named_space(image: Image.Image, file: BinaryIO) -> ColorSpace | None:
    if named := image.info.get("nclx_profile"):
        return ColorSpace.numbered(named["color_primaries"], named["transfer_characteristics"])
    if image.format == "AVIF":  # Pillow doesn't pass the box on. Any later one is a gain map's.
        _, found, rest = head_of(file, _AVIF_HEADER_BYTES).partition(b"colrnclx")
        return ColorSpace.numbered(*struct.unpack_from(">HH", rest)) if found else None
    return None
