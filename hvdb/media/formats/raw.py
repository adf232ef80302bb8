"""Camera RAW files, read through the preview that the camera embedded."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

from PIL import Image

from hvdb.media.metadata import Claims, embedded
from hvdb.media.picture import Size

_LIBRAW_FLIP_TO_ORIENTATION = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
_MAX_BYTES = 1 << 29  # LibRaw reads from memory, and no camera writes a larger file


@dataclass(frozen=True)
class Original:
    """What the RAW file says, where its preview may say less."""

    size: Size
    orientation: int
    claims: list[Claims]
    preview: Image.Image | None  # as the sensor lay, not yet turned upright


def read(file: BinaryIO) -> Original | None:
    """The header and the preview of a RAW file; None if the file is not one."""
    if file.seek(0, 2) > _MAX_BYTES:
        return None
    rawpy = _rawpy()
    with rawpy.RawPy() as raw:
        try:
            file.seek(0)
            raw.open_buffer(file)
        except rawpy.LibRawError:
            return None
        preview = None
        with suppress(rawpy.LibRawError):
            preview = _image_of(raw.extract_thumb().data)
        sizes = raw.sizes
    orientation = _LIBRAW_FLIP_TO_ORIENTATION.get(sizes.flip, 1)
    return Original((sizes.width, sizes.height), orientation, embedded.read_tiff(file), preview)


def develop(file: BinaryIO) -> Image.Image:
    """The picture from the sensor's own values, for a file without a preview."""
    with _rawpy().RawPy() as raw:
        file.seek(0)
        raw.open_buffer(file)
        return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))


def _image_of(thumbnail: Any) -> Image.Image:
    if isinstance(thumbnail, bytes):
        return Image.open(BytesIO(thumbnail), formats=["JPEG"])
    return Image.fromarray(thumbnail.squeeze())


def _rawpy() -> Any:
    import rawpy

    return rawpy
