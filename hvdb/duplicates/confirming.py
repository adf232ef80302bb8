"""Confirming duplicates on the files as they are now, whatever was stored about them."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from PIL import Image

from hvdb.arrays import Array
from hvdb.duplicates import same_picture
from hvdb.duplicates.candidates import file_identity
from hvdb.duplicates.origin import Saved, is_plainly_a_copy
from hvdb.errors import ImageError
from hvdb.media import MAX_PIXELS, open_media
from hvdb.media.formats import open_image
from hvdb.media.opening import as_image_errors, open_source
from hvdb.schema import extensions
from hvdb.schema.asset import Facts

_FULL_SIZE = 1 << 20  # a decoder's cheap scaling pads the edges, which would shift one picture on the other


class Verdict(Enum):
    """What one file is to another that may be kept."""

    DIFFERENT = auto()
    SAME_PICTURE = auto()  # either may be the original
    COPY = auto()


Verdicts = dict[tuple[str, str], Verdict]


class File(NamedTuple):
    row: int  # of its point
    content: int  # the number of what was stored for it
    path: str
    hash: str
    size: int
    mtime_ns: int
    facts: Facts

    @property
    def dimensions(self) -> tuple[int, int]:
        return self.facts.width or 0, self.facts.height or 0


class FileReader:
    """Reads a file again only if it has changed.

    Attributes:
        verdicts: By the hashes of the file to keep and of the other.
    """

    def __init__(self) -> None:
        self.verdicts: Verdicts = {}
        self._read: dict[str, tuple[Hashable, File]] = {}

    def read(self, row: int, content: int, path: str) -> File:
        """Hash a file and read its header. Raises ImageError."""
        identity = file_identity(path)
        known_as, file = self._read.get(path, (None, None))
        if not (file and identity and identity == known_as):
            with open_media(path) as media:
                file = File(row, content, path, media.hash, media.size, media.mtime_ns, media.facts())
            self._read[path] = identity, file
        return file._replace(row=row, content=content)


def confirm(
    files: Sequence[File], neighbours: Mapping[int, set[int]], verdicts: Verdicts
) -> list[list[File]]:
    """Put each file with the best one that it is a copy of.

    Args:
        files: Best first.
        neighbours: For a content, those that may be copies of it.
        verdicts: Those of earlier comparisons. New ones are added.

    Returns:
        The groups, each best first, with those of one file. Every member was compared with its group's
        first, so a chain of small differences never joins two pictures that differ.
    """
    by_hash: dict[str, list[File]] = defaultdict(list)
    by_content: dict[int, list[File]] = defaultdict(list)
    for file in files:
        by_hash[file.hash].append(file)
        by_content[file.content].append(file)
    pixels = _Pixels(verdicts)
    kept_for: dict[str, File] = {}
    for kept in files:
        if kept.hash in kept_for:
            continue
        kept_for[kept.hash] = kept
        compared: set[str] = set()
        to_follow = {file.content for file in by_hash[kept.hash]}
        followed: set[int] = set()
        while to_follow:
            followed.add(content := to_follow.pop())
            for near in (content, *neighbours.get(content, ())):
                for file in by_content[near]:
                    if file.hash in kept_for or file.hash in compared:
                        continue
                    compared.add(file.hash)
                    if pixels.match(kept, file):
                        kept_for[file.hash] = kept
                        to_follow |= {twin.content for twin in by_hash[file.hash]} - followed
    groups: dict[int, list[File]] = defaultdict(list)
    for file in files:
        groups[kept_for[file.hash].row].append(file)
    return list(groups.values())


class _Pixels:
    """Compares files. It remembers a preview of each, and only the last two whole."""

    def __init__(self, verdicts: Verdicts) -> None:
        self._verdicts = verdicts
        self._decode = lru_cache(maxsize=2)(_decode)
        self._previews: dict[str, Array | None] = {}
        self._not_comparable: set[str] = set()
        self._failed: set[str] = set()  # these may do better another time

    def match(self, kept: File, other: File) -> bool:
        if _are_different_shots(kept.facts, other.facts):
            return False
        if not same_picture.have_same_shape(kept.dimensions, other.dimensions):
            return False
        if (verdict := self._verdicts.get((kept.hash, other.hash))) is None:
            verdict = self._compare(kept, other)
            if self._failed.isdisjoint((kept.hash, other.hash)):
                self._verdicts[kept.hash, other.hash] = verdict
        return verdict is not Verdict.DIFFERENT

    def _compare(self, kept: File, other: File) -> Verdict:
        for file in (kept, other):
            if file.hash not in self._previews and (saved := self._image(file)):
                self._previews[file.hash] = same_picture.preview(saved.image)
        if same_picture.previews_differ(self._previews.get(kept.hash), self._previews.get(other.hash)):
            return Verdict.DIFFERENT
        first, second = self._image(kept), self._image(other)
        if not (first and second and same_picture.are_same_picture(first.image, second.image)):
            return Verdict.DIFFERENT
        return Verdict.COPY if is_plainly_a_copy(second, first) else Verdict.SAME_PICTURE

    def _image(self, file: File) -> Saved | None:
        try:
            image = None if file.hash in self._not_comparable else self._decode(file)
        except ImageError:
            image = None
            self._failed.add(file.hash)
        if image is None:
            self._not_comparable.add(file.hash)
        return image


def _decode(file: File) -> Saved | None:
    """None if the file's pixels cannot vouch for it. Raises ImageError."""
    extension = os.path.splitext(file.path)[1][1:].lower()
    pixel_count = math.prod(file.dimensions)
    if file.facts.kind == "video" or extension in extensions.RAW or pixel_count > MAX_PIXELS:
        return None
    with open_source(file.path) as source, as_image_errors():
        header = open_image(source)
        if header is None or _holds_more_than_a_picture(header):
            return None
    with open_media(file.path) as media:
        if media.hash != file.hash:
            raise ImageError("it has just changed")
        image = same_picture.shrink_to_limit(media.pictures(_FULL_SIZE)[0].image)
    jpeg_table = getattr(header, "quantization", {}).get(0)
    return Saved(image, file.size / pixel_count, jpeg_table, has_a_palette=header.mode == "P")


def _holds_more_than_a_picture(image: Image.Image) -> bool:
    """Further frames, pages, layers or transparency: a look-alike could not replace them."""
    # A camera's JPEG often has a preview or a gain map as its second frame.
    if image.format == "PSD" or (image.format != "MPO" and getattr(image, "n_frames", 1) > 1):
        return True
    return image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema() != (255, 255)


def _are_different_shots(first: Facts, second: Facts) -> bool:
    """Two shots from a tripod can differ less than two copies do."""
    are_dated_by_cameras = all(facts.camera and facts.taken for facts in (first, second))
    return are_dated_by_cameras and first.taken != second.taken
