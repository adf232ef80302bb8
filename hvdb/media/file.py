"""One read of one open file gives its hash, its facts and its pixels, so that they cannot disagree."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from typing import BinaryIO
from urllib.parse import unquote

import xxhash

from hvdb.errors import ImageError
from hvdb.files import Status, StrPath, is_url
from hvdb.media.containers import video_container
from hvdb.media.metadata.metadata_values import MetadataValues, combine
from hvdb.media.metadata.names import dates_in
from hvdb.media.metadata.places import place_of
from hvdb.media.metadata.sidecars import read_sidecars
from hvdb.media.opening import EMPTY, as_image_errors, hash_of, open_source
from hvdb.media.photo import Photo
from hvdb.media.picture import Picture, upright, upright_size
from hvdb.media.video import Video
from hvdb.schema.asset import Facts
from hvdb.schema.limits import MAX_PIXELS
from hvdb.sources.remote.reading import Download, download

_LARGEST_IN_MEMORY = 32 << 20


class MediaFile:
    """An open photo or video, as `open_media` gives it. Each thread opens its own.

    Attributes:
        hash: The content's XXH3-128, in hexadecimal.
        size: Its length in bytes.
        mtime_ns: When it was last modified.
        inode: Its number in the file system.
        ctime_ns: When its content or its entry last changed. On Windows, when it was made.
        etag: A server's mark of the content, for a remote file.
    """

    def __init__(
        self,
        name: str,
        file: BinaryIO,
        status_now: Callable[[], Status],
        sidecars: Mapping[StrPath, StrPath | bytes],
    ) -> None:
        self._on_disk = self._source = file
        self._name, self._status_now, self._sidecars = name, status_now, sidecars
        self._opened: Photo | Video | None = None
        with as_image_errors():
            self.size, self.mtime_ns, self.inode, self.ctime_ns, self.etag = status_now()
            self._container = video_container(file)
            if self._container or self.size > _LARGEST_IN_MEMORY:
                self.hash = hash_of(file)
            else:
                file.seek(0)
                data = file.read(self.size)
                self.hash, self._source = xxhash.xxh3_128_hexdigest(data), BytesIO(data)
            self._require_unchanged()

    def facts(self) -> Facts:
        """What the file, its name and its sidecars say. No photo is decoded, and of a video only one frame.

        Returns:
            The facts. Those that nothing states, or only damaged metadata, are blank.

        Raises:
            ImageError: It is not a photo or video that hvdb reads, or it changed while it was read.
        """
        with self._reading():
            content, metadata = self._content(), self._metadata()
            width, height = upright_size(content.size, self.turn())
        latitude, longitude = metadata.position or (None, None)
        return Facts(
            width=width,
            height=height,
            taken=metadata.taken,
            camera=metadata.camera,
            rating=metadata.rating,
            keywords=metadata.keywords,
            person=metadata.people,
            favourite=metadata.is_favourite,
            latitude=latitude,
            longitude=longitude,
            place=place_of(*metadata.position) if metadata.position else (),
            kind="video" if isinstance(content, Video) else "photo",
            duration=content.duration if isinstance(content, Video) else None,
        )

    def pictures(self, side: int, max_pixels: int = MAX_PIXELS) -> list[Picture]:
        """Decode the file.

        Args:
            side: Pictures are scaled down where that is cheap, but to a short side of no less than this.
            max_pixels: A larger picture is refused from its header.

        Returns:
            A photo's one picture, or up to 16 frames of a video that differ, in the order of their times.

        Raises:
            ImageError: It cannot be decoded, is too large, or changed while it was read.
        """
        with self._reading():
            content = self._content()
            if isinstance(content, Video):
                return content.distinct_frames(side, max_pixels)
            return [Picture(upright(content.render(side, max_pixels), self.turn()))]

    def turn(self) -> int:
        """How the sidecars turn the picture. `facts` and `pictures` have already done so.

        Returns:
            An EXIF orientation, for after the file's own. 1 leaves the picture as it is.
        """
        if not self._sidecars:
            return 1
        stated = combine(self._said_beside[0]).orientation
        with self._reading():
            content = self._content()
            return content.turn_for(stated) if isinstance(content, Photo) else 1

    def _metadata(self) -> MetadataValues:
        edits, exports = self._said_beside
        metadata = combine([*edits, *self._content().metadata, *exports])
        return metadata._replace(dates=metadata.dates + dates_in(self._name))

    @cached_property
    def _said_beside(self) -> tuple[list[MetadataValues], list[MetadataValues]]:
        return read_sidecars(self._sidecars)

    def _content(self) -> Photo | Video:
        if self._opened is None:
            self._opened = Video(self._source, self._container) if self._container else Photo(self._source)
        return self._opened

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with as_image_errors("video" if self._container else "image"):
            try:
                yield
            finally:
                if self._source is self._on_disk:  # a copy in memory cannot change
                    self._require_unchanged()

    def _require_unchanged(self) -> None:
        status = self._status_now()
        if (status.size, status.mtime_ns) != (self.size, self.mtime_ns):
            raise ImageError("it changed while it was read")


@contextmanager
def open_media(path: StrPath, sidecars: Sequence[StrPath] = ()) -> Iterator[MediaFile]:
    """Open a photo or a video, and hash it.

    Args:
        path: The file, or its URL. Its content decides the format.
        sidecars: The .xmp and .json files that describe it, the most trusted first.

    Yields:
        The open file.

    Raises:
        ImageError: The file cannot be read, or changed while it was hashed.
    """
    if is_url(path):
        with as_image_errors():
            fetched = download(str(path), sidecars=list(map(str, sidecars)))
        with open_download(str(path), fetched) as media:
            yield media
    else:
        with open_source(path) as file:
            yield MediaFile(
                os.path.basename(path),
                file,
                lambda: Status.of(os.fstat(file.fileno())),
                {each: each for each in sidecars},
            )


@contextmanager
def open_download(url: str, fetched: Download) -> Iterator[MediaFile]:
    """As `open_media`, for a remote file that has been fetched ahead."""
    with fetched.file as file:
        if not fetched.status.size:
            raise ImageError(EMPTY)
        yield MediaFile(
            unquote(url.rpartition("/")[2]), file, lambda: fetched.status, dict(fetched.sidecars.items())
        )
