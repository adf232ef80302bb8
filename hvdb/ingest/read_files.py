"""Reading files. Each thread hashes, decodes and embeds batches of its own, and writes nothing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import ImageError
from hvdb.files import is_url
from hvdb.ingest.known import EmbeddedPicture
from hvdb.media import MediaFile, open_media
from hvdb.media.file import open_download
from hvdb.media.sketch import sketch, sketch_values
from hvdb.ports import Encoder
from hvdb.schema.asset import Part
from hvdb.schema.problems import Failure
from hvdb.sources.remote.downloads import Downloads
from hvdb.sources.volumes import SourceFile

_SKETCH_ROUNDING = 1


class Reading(NamedTuple):
    """All that one read of one file gave: a part and a vector for each of its pictures."""

    parts: tuple[Part, ...]
    vectors: tuple[Array, ...]


class _Decoded(NamedTuple):
    time: float | None
    sketch: str
    pixels: Array


@dataclass(frozen=True)
class Reader:
    encoder: Encoder
    find_known: Callable[[str], list[EmbeddedPicture] | None]  # by hash
    max_pixels: int
    reread: bool = False  # decode known contents too, and embed those that now look different
    batch_size: int | None = None  # by default the encoder's

    def read(
        self, files: Iterable[SourceFile], downloads: Downloads | None = None
    ) -> dict[str, Reading | Failure]:
        """By path. A remote file that is not among the downloads is fetched when its turn comes."""
        downloads = downloads or Downloads()
        results: dict[str, Reading | Failure] = {}
        described: dict[str, Part] = {}
        contents: dict[str, list[EmbeddedPicture]] = {}
        waiting: dict[str, list[_Decoded]] = {}
        for file in {file.path: file for file in files}.values():
            try:
                with _open(file, downloads) as media:
                    part = _describe(file, media)
                    if media.hash not in contents and media.hash not in waiting:
                        self._take_in(media, contents, waiting)
                described[file.path] = part
            except ImageError as error:
                results[file.path] = Failure(file.path, error.for_command_line())
            if sum(map(len, waiting.values())) >= (self.batch_size or self.encoder.batch_size):
                contents |= self._embed(waiting)
                waiting.clear()
        contents |= self._embed(waiting)
        return results | {
            path: reading_of(part, contents[str(part.hash)]) for path, part in described.items()
        }

    def _take_in(
        self, media: MediaFile, contents: dict[str, list[EmbeddedPicture]], waiting: dict[str, list[_Decoded]]
    ) -> None:
        """Add the file to `contents` if its vectors are known, and else to `waiting`."""
        known = self.find_known(media.hash)
        if known and not self.reread:
            contents[media.hash] = known
            return
        pictures = media.pictures(self.encoder.side, self.max_pixels)
        decoded = [_Decoded(time, sketch(image), self.encoder.prepare(image)) for image, time in pictures]
        if known and look_the_same(known, decoded):
            contents[media.hash] = known
        else:
            waiting[media.hash] = decoded

    def _embed(self, waiting: dict[str, list[_Decoded]]) -> dict[str, list[EmbeddedPicture]]:
        pixels = (picture.pixels for pictures in waiting.values() for picture in pictures)
        batches = chunked(pixels, self.batch_size or self.encoder.batch_size)
        vectors = (vector for batch in batches for vector in self.encoder.embed_images(np.stack(batch)))
        return {
            hash: [EmbeddedPicture(picture.time, picture.sketch, next(vectors)) for picture in pictures]
            for hash, pictures in waiting.items()
        }


def _open(file: SourceFile, downloads: Downloads) -> AbstractContextManager[MediaFile]:
    if is_url(file.path):
        return open_download(file.path, downloads.take(file))
    return open_media(file.path, file.sidecars)


def _describe(file: SourceFile, media: MediaFile) -> Part:
    return Part(
        **msgspec.structs.asdict(media.facts()),
        path=file.path,
        root=file.root,
        hash=media.hash,
        size=media.size,
        mtime_ns=media.mtime_ns,
        inode=str(media.inode),
        ctime_ns=file.ctime_ns,  # on Windows, an open file gives another time than its path does
        etag=media.etag,
        sidecar_stamp=file.sidecar_stamp,
    )


def reading_of(file: Part, pictures: list[EmbeddedPicture]) -> Reading | Failure:
    """What is known of a file, joined with the pictures of its content."""
    if not all(np.isfinite(picture.vector).all() for picture in pictures):
        return Failure(str(file.path), "the model gave NaN for it")
    parts = (msgspec.structs.replace(file, time=picture.time, sketch=picture.sketch) for picture in pictures)
    return Reading(tuple(parts), tuple(picture.vector for picture in pictures))


def look_the_same(known: Sequence[EmbeddedPicture], decoded: Sequence[_Decoded | Part]) -> bool:
    return len(known) == len(decoded) and all(map(_looks_the_same, known, decoded))


def _looks_the_same(known: EmbeddedPicture, decoded: _Decoded | Part) -> bool:
    if known.sketch is None or decoded.sketch is None or known.time != decoded.time:
        return False
    difference = sketch_values(known.sketch).astype(int) - sketch_values(decoded.sketch)
    return bool(np.abs(difference).max() <= _SKETCH_ROUNDING)
