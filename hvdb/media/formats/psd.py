"""Photoshop's PSD and PSB, through the flattened picture at their end.

Pillow reads neither 16 bits nor PSB, and takes a saved selection for transparency. psd-tools reads every
layer just to give the size, and fills in what a file that was cut short lacks. The flattened picture is
already on white, so only its colour channels are needed.
"""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image, JpegImagePlugin

from hvdb.errors import ImageError
from hvdb.media.formats.deferred import DeferredImage

_MODES = {1: "L", 2: "P", 3: "RGB", 4: "CMYK", 8: "L", 9: "LAB"}  # 8 is a duotone
_THUMBNAIL, _PROFILE, _VERSION_INFO = 1036, 1039, 1057
_THUMBNAIL_HEADER_BYTES = 28
_PLAIN, _RUN_LENGTHS = 0, 1


class PsdImage(DeferredImage):
    format = "PSD"

    def _open(self) -> None:
        assert self.fp is not None
        version, self._channels, height, width, self._bits, mode = struct.unpack(
            ">4xH6xHIIHH", self.fp.read(26)
        )
        if mode not in _MODES or self._bits not in (8, 16):
            raise ImageError(
                f"unsupported PSD ({self._bits} bits, mode {mode}); save it as RGB of 8 or 16 bits"
            )
        self._mode, self._size = _MODES[mode], (width, height)
        self._is_psb = version == 2
        self._palette = _section(self.fp)
        self._resources = dict(_resources(_section(self.fp)))
        self._layers_start = self.fp.tell()
        self.info.update(photoshop=self._resources, icc_profile=self._resources.get(_PROFILE))

    def _decode(self, file: IO[bytes]) -> Image.Image:
        # Saved without "Maximize Compatibility", the flattened picture is a placeholder.
        if self._resources.get(_VERSION_INFO, b"")[4:5] == b"\0":
            if _THUMBNAIL not in self._resources:
                raise ImageError('a PSD with no flattened picture; save it with "Maximize Compatibility"')
            return JpegImagePlugin.JpegImageFile(
                BytesIO(self._resources[_THUMBNAIL][_THUMBNAIL_HEADER_BYTES:])
            )
        file.seek(self._layers_start)
        file.seek(int.from_bytes(file.read(8 if self._is_psb else 4)), 1)
        planes = list(self._planes(file))
        if self.mode == "P":
            planes[0].putpalette(np.frombuffer(self._palette, np.uint8).reshape(3, -1).T.tobytes())
            return planes[0]
        return Image.merge(self.mode, planes)

    def _planes(self, file: IO[bytes]) -> Iterator[Image.Image]:
        """Each colour channel in 8 bits."""
        step = self._bits // 8
        size_in_bytes = (self.width * step, self.height)
        compression = int.from_bytes(file.read(2))
        if compression == _RUN_LENGTHS:
            count = np.dtype(">u4" if self._is_psb else ">u2")
            rows = np.frombuffer(file.read(self._channels * self.height * count.itemsize), count)
            lengths, decoder = rows.reshape(self._channels, -1).sum(axis=1).tolist(), "packbits"
        elif compression == _PLAIN:
            lengths, decoder = [self.width * step * self.height] * self._channels, "raw"
        else:
            raise ImageError("unsupported PSD (its flattened picture is zipped)")
        for length in lengths[: Image.getmodebands(self.mode)]:
            plane = Image.frombytes("L", size_in_bytes, file.read(length), decoder, "L")
            high_bytes = np.asarray(plane)[:, ::step]
            yield Image.fromarray(~high_bytes if self.mode == "CMYK" else high_bytes)  # there, 0 is full ink


def _section(file: IO[bytes]) -> bytes:
    return file.read(int.from_bytes(file.read(4)))


def _resources(section: bytes) -> Iterator[tuple[int, bytes]]:
    """Each has a signature, a number, a name and its data. The last two are padded to an even length."""
    file = BytesIO(section)
    while len(head := file.read(7)) == 7:
        number, name_length = struct.unpack(">4xHB", head)
        file.seek(name_length | 1, 1)
        data = _section(file)
        file.seek(len(data) % 2, 1)
        yield number, data
