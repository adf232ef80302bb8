"""Camera RAW files, read through the preview that the camera embedded."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

from PIL import Image

from hvdb.media import exif

_LIBRAW_FLIP_TO_ORIENTATION = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
_MAX_BYTES = 1 << 29  # LibRaw reads from memory, and no camera writes a larger file


@dataclass(frozen=True)
class Original:
    """What the RAW file says, where its preview may say less."""

    size: tuple[int, int]
    tags: exif.Tags

    def complete(self, preview: exif.Tags) -> exif.Tags:
        return exif.Tags(
            self.tags.orientation, self.tags.taken or preview.taken, self.tags.camera or preview.camera
        )


def preview(file: BinaryIO, max_pixels: int) -> tuple[Image.Image, Original] | None:
    """The picture as the sensor lay, not yet turned upright; None if the file is not RAW."""
    import rawpy

    library: Any = rawpy
    if file.seek(0, 2) > _MAX_BYTES:
        return None
    with library.RawPy() as raw:
        try:
            file.seek(0)
            raw.open_buffer(file)
        except library.LibRawError:
            return None
        try:
            thumbnail = raw.extract_thumb()
        except library.LibRawError:
            thumbnail = None
        sizes = raw.sizes
        if sizes.width * sizes.height > max_pixels:
            raise Image.DecompressionBombError
        image: Image.Image
        if thumbnail is None:
            image = Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
        elif isinstance(thumbnail.data, bytes):
            image = Image.open(BytesIO(thumbnail.data), formats=["JPEG"])
        else:
            image = Image.fromarray(thumbnail.data.squeeze())
    header = exif.read_tiff_header(file)
    tags = exif.Tags(_LIBRAW_FLIP_TO_ORIENTATION.get(sizes.flip, 1), header.taken, header.camera)
    return image, Original((sizes.width, sizes.height), tags)
