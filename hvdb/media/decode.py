"""One picture of a file, for queries, thumbnails, sheets and training."""

from dataclasses import dataclass
from typing import BinaryIO

from PIL import Image

from hvdb.files import StrPath
from hvdb.media.formats.containers import video_container
from hvdb.media.metadata.metadata_values import combine
from hvdb.media.opening import as_image_errors, hash_of, open_source
from hvdb.media.photo import Photo
from hvdb.media.sketch import sketch
from hvdb.media.video import Video
from hvdb.schema.limits import MAX_PIXELS


@dataclass(frozen=True)
class Decoded:
    image: Image.Image  # RGB, perhaps smaller than the original
    width: int
    height: int
    taken: str | None
    camera: str | None

    @property
    def sketch(self) -> str:
        return sketch(self.image)


def content_hash(source: StrPath | bytes) -> str:
    """The hash by which a picture is known, wherever it lies.

    Args:
        source: A path, or a file's content.

    Returns:
        The content's XXH3-128, in hexadecimal.

    Raises:
        ImageError: The file cannot be read.
    """
    with open_source(source) as file, as_image_errors():
        return hash_of(file)


def decode(
    source: StrPath | bytes | Image.Image,
    side: int,
    max_pixels: int = MAX_PIXELS,
    *,
    time: float | None = None,
) -> Decoded:
    """A photo, or one frame of a video, upright and in sRGB.

    Args:
        source: A path, a file's content, or a Pillow image.
        side: The picture is scaled down where that is cheap, but to a short side of no less than this.
        max_pixels: A larger picture is refused from its header.
        time: Which frame of a video, in seconds. None gives a representative one. A photo ignores it.

    Returns:
        The picture, with its full size and the date and camera that the file itself names.

    Raises:
        ImageError: The file cannot be read or decoded, or is too large.
    """
    if isinstance(source, Image.Image):
        with as_image_errors():
            return _decoded(Photo(source), side, max_pixels, time)
    with open_source(source) as file:
        with as_image_errors():
            container = video_container(file)
        with as_image_errors("video" if container else "image"):
            return _decoded(open_content(file, container), side, max_pixels, time)


def open_content(file: BinaryIO, container: str | None) -> Photo | Video:
    """The video in an open file if it has a container, and otherwise the photo."""
    return Video(file, container) if container else Photo(file)


def _decoded(content: Photo | Video, side: int, max_pixels: int, time: float | None) -> Decoded:
    metadata = combine(content.metadata)
    if isinstance(content, Video):
        image = content.frame(time, side, max_pixels)
    else:
        image = content.render(side, max_pixels)
    return Decoded(image, *content.size, metadata.taken, metadata.camera)
