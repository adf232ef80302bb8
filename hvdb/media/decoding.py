"""One picture of a file, for queries, thumbnails, sheets and training.

Every search imports this module, so Pillow and the readers are imported only once there is a picture.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from hvdb.files import StrPath, is_url
from hvdb.media.containers import video_container
from hvdb.media.opening import as_image_errors, hash_of, open_source
from hvdb.schema.limits import MAX_PIXELS as MAX_PIXELS

if TYPE_CHECKING:
    from PIL import Image

    from hvdb.media.metadata.metadata_values import StatedOrientation


class Decoded(NamedTuple):
    """A picture, and the full size of its original."""

    image: Image.Image  # RGB, perhaps smaller than the original
    width: int
    height: int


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
    turn: int | None = None,
) -> Decoded:
    """A photo, or one frame of a video, upright and in sRGB.

    Args:
        source: A path, a file's content, or a Pillow image.
        side: The picture is scaled down where that is cheap, but to a short side of no less than this.
        max_pixels: A larger picture is refused from its header.
        time: Which frame of a video, in seconds. None gives a representative one. A photo ignores it.
        turn: An EXIF orientation for a photo, after its own. By default a local file's .xmp sidecar says.

    Returns:
        The picture, with its full size.

    Raises:
        ImageError: The file cannot be read or decoded, or is too large.
    """
    from PIL import Image

    from hvdb.media.photo import Photo
    from hvdb.media.picture import upright, upright_size

    if isinstance(source, Image.Image):
        with as_image_errors():
            photo = Photo(source)
            return Decoded(photo.render(side, max_pixels), *photo.size)
    with open_source(source) as file, as_image_errors():
        if container := video_container(file):
            return _frame(file, container, time, side, max_pixels)
        photo = Photo(file)
        turn = turn or photo.turn_for(_stated_orientation(source))
        return Decoded(upright(photo.render(side, max_pixels), turn), *upright_size(photo.size, turn))


def _stated_orientation(source: StrPath | bytes) -> StatedOrientation | None:
    """By the usual names of sidecars: listing a folder for each picture would be slow."""
    if isinstance(source, bytes) or is_url(source):
        return None
    stems = (os.fspath(source), os.path.splitext(source)[0])
    paths = [path for stem in stems for path in (f"{stem}.xmp", f"{stem}.XMP") if os.path.isfile(path)]
    if not paths:
        return None
    from hvdb.media.metadata.metadata_values import combine
    from hvdb.media.metadata.sidecars import read_sidecars

    return combine(read_sidecars({path: path for path in paths})[0]).orientation


def _frame(file: BinaryIO, container: str, time: float | None, side: int, max_pixels: int) -> Decoded:
    from hvdb.media.video import Video

    with as_image_errors("video"):
        video = Video(file, container)
        return Decoded(video.frame(time, side, max_pixels), *video.size)
