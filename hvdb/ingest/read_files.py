"""Reading files. Each thread hashes, decodes and embeds batches of its own, and writes nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from more_itertools import chunked, ilen

from hvdb.arrays import Array
from hvdb.errors import ImageError
from hvdb.files import is_url
from hvdb.ingest.known import EmbeddedPicture, Known
from hvdb.media import MediaFile, open_media
from hvdb.media.file import open_download
from hvdb.media.sketch import sketch
from hvdb.media.squares import cropped, squares_of
from hvdb.ports import Encoder
from hvdb.schema.asset import READER_VERSION, Part, Region
from hvdb.schema.problems import Failure
from hvdb.sources.remote.downloads import Downloads
from hvdb.sources.volumes import SourceFile


class Reading(NamedTuple):
    """All that one read of one file gave: a part and a vector for each of its pictures."""

    parts: tuple[Part, ...]
    vectors: tuple[Array, ...]


class _Decoded(NamedTuple):
    time: float | None
    region: Region | None
    sketch: str
    pixels: Array


_Content = tuple[str, int]  # a file's hash, and its turn
_Waiting = dict[_Content, list[_Decoded | EmbeddedPicture]]


@dataclass(frozen=True)
class Reader:
    encoder: Encoder
    find_known: Callable[[str, int], Known | None]  # by hash and turn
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
        contents: dict[_Content, list[EmbeddedPicture]] = {}
        waiting: _Waiting = {}
        for file in {file.path: file for file in files}.values():
            try:
                with _open(file, downloads) as media:
                    part = _describe(file, media)
                    content = media.hash, part.turn
                    if content not in contents and content not in waiting:
                        waiting[content] = self._pictures(media, part)
                described[file.path] = part
            except ImageError as error:
                results[file.path] = Failure(file.path, error.for_command_line())
            if ilen(_pixels_in(waiting)) >= (self.batch_size or self.encoder.batch_size):
                contents |= self._embed(waiting)
                waiting.clear()
        contents |= self._embed(waiting)
        return results | {
            path: reading_of(part, contents[str(part.hash), part.turn]) for path, part in described.items()
        }

    def _pictures(self, media: MediaFile, file: Part) -> list[_Decoded | EmbeddedPicture]:
        """Each with its stored vector if that holds, and else with its pixels."""
        known = self.find_known(media.hash, file.turn)
        if known and known.is_current and not self.reread:
            return list(known.pictures)
        squares = squares_of(file.width or 0, file.height or 0) if file.kind == "photo" else []
        pictures: list[_Decoded | EmbeddedPicture] = []
        for whole, time in media.pictures(self.encoder.side, self.max_pixels):
            for region in (None, *squares):
                image = cropped(whole, region)
                seen = time, region, sketch(image)
                pictures.append((known and known.find(*seen)) or _Decoded(*seen, self.encoder.prepare(image)))
        return pictures

    def _embed(self, waiting: _Waiting) -> dict[_Content, list[EmbeddedPicture]]:
        batches = chunked(_pixels_in(waiting), self.batch_size or self.encoder.batch_size)
        vectors = (vector for batch in batches for vector in self.encoder.embed_images(np.stack(batch)))
        return {
            content: [
                EmbeddedPicture(*each[:-1], next(vectors)) if isinstance(each, _Decoded) else each
                for each in pictures
            ]
            for content, pictures in waiting.items()
        }


def _pixels_in(waiting: _Waiting) -> Iterator[Array]:
    return (each.pixels for pictures in waiting.values() for each in pictures if isinstance(each, _Decoded))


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
        turn=media.turn(),
        size=media.size,
        mtime_ns=media.mtime_ns,
        inode=str(media.inode),
        ctime_ns=file.ctime_ns,  # on Windows, an open file gives another time than its path does
        etag=media.etag,
        sidecar_stamp=file.sidecar_stamp,
        reader_version=READER_VERSION,
    )


def reading_of(file: Part, pictures: list[EmbeddedPicture]) -> Reading | Failure:
    """What is known of a file, joined with the pictures of its content."""
    if not all(np.isfinite(picture.vector).all() for picture in pictures):
        return Failure(str(file.path), "the model gave NaN for it")
    parts = (
        msgspec.structs.replace(file, time=each.time, region=each.region, sketch=each.sketch)
        for each in pictures
    )
    return Reading(tuple(parts), tuple(picture.vector for picture in pictures))
