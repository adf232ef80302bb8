"""JPEG XL. imagecodecs decodes the pixels but tells nothing of the header, so that is read here."""

from contextlib import suppress
from typing import IO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from hvdb.media.formats import jpeg_xl_header
from hvdb.media.formats.boxes import LARGEST_METADATA, boxes
from hvdb.media.formats.deferred import DeferredImage
from hvdb.media.formats.jpeg_xl_profile import icc_profile
from hvdb.media.opening import head_of
from hvdb.media.picture import upright_size

_HEADER_BYTES = 4096


class JpegXlImage(DeferredImage):
    format = "JXL"

    def _open(self) -> None:
        assert self.fp is not None
        start = head_of(self.fp, _HEADER_BYTES)
        if not start.startswith(b"\xff\x0a"):
            start = self._read_container(self.fp)
        header = jpeg_xl_header.read(start)
        self._mode, self._size = "RGB", upright_size(header.size, header.orientation)
        self._header = header
        self.info.update(color_space=header.color_space, original_orientation=header.orientation)
        with suppress(Exception):  # the decoder turns the pixels by the header, whatever EXIF says
            self.getexif()[ExifTags.Base.Orientation] = 1

    def _read_container(self, file: IO[bytes]) -> bytes:
        """Put the metadata into `info`, and return the start of the codestream."""
        start = b""
        for name, length in boxes(file):
            if name in (b"jxlc", b"jxlp") and len(start) < _HEADER_BYTES:
                part = file.read(min(length, _HEADER_BYTES))
                start += part if name == b"jxlc" else part[4:]  # a partial box starts with its number
            elif name in (b"Exif", b"xml ", b"brob") and length < LARGEST_METADATA:
                with suppress(Exception):
                    self._keep_metadata(name, file.read(length))
        return start

    def _keep_metadata(self, name: bytes, content: bytes) -> None:
        if name == b"brob":
            name, content = content[:4], bytes(imagecodecs.brotli_decode(content[4:], out=LARGEST_METADATA))
        if name == b"Exif":
            self.info["exif"] = content[4 + int.from_bytes(content[:4]) :]
        elif name == b"xml ":
            self.info["xmp"] = content

    def _decode(self, file: IO[bytes]) -> Image.Image:
        data = file.read()
        if self._header.needs_profile:
            self.info["icc_profile"] = icc_profile(data)
        pixels = imagecodecs.jpegxl_decode(data, index=0, numthreads=1)
        if pixels.dtype.kind == "f":
            pixels = (np.nan_to_num(pixels).clip(0, 1) * 255).round()
        elif pixels.dtype == np.uint16:
            pixels = pixels >> (self._header.bits - 8)
        return Image.fromarray(pixels.astype(np.uint8, copy=False))
