"""PNG, with the metadata that Pillow finds only by decoding the pixels, or not at all."""

from contextlib import suppress
from typing import BinaryIO

from PIL import Image, PngImagePlugin

from hvdb.media.color_spaces import ColorSpace

_SIGNATURE_BYTES, _CHECKSUM_BYTES = 8, 4
_METADATA_CHUNKS = (b"tEXt", b"zTXt", b"iTXt", b"eXIf")

# Photoshop's XMP often passes Pillow's 1 MB for one chunk. Its limit for all of a file's text still holds.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


def open_png(file: BinaryIO) -> Image.Image:
    """The image, not yet decoded, with `info` from the chunks both before and after its pixels."""
    image = PngImagePlugin.PngImageFile(file)
    chunks = PngImagePlugin.PngStream(file)
    file.seek(_SIGNATURE_BYTES)
    is_past_header = False  # Pillow has read the text up to there
    with suppress(Exception):  # damage is for the decoder to report
        while (chunk := chunks.read())[0] != b"IEND":
            name, start, length = chunk
            is_past_header |= name == b"IDAT"
            if name in _METADATA_CHUNKS and is_past_header:
                chunks.call(name, start, length)
            elif name == b"cICP" and (space := ColorSpace.numbered(*file.read(2))).is_hdr:
                image.info["color_space"] = space
            file.seek(start + length + _CHECKSUM_BYTES)
    image.info.update(chunks.im_info)
    return image
