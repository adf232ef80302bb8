"""Whether two files of one name are one photo: a JPEG and its RAW, or a Live Photo and its clip."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import BinaryIO

import xxhash

from hvdb.errors import ImageError
from hvdb.files import Status, cache_root, make_own_folder
from hvdb.media import likeness
from hvdb.media.containers import video_container
from hvdb.media.metadata.metadata_values import combine
from hvdb.media.metadata.taken import DateSource, best_date, differ_by_a_zone
from hvdb.media.metadata.video_tags import LIVE_PHOTO_ID
from hvdb.media.opening import as_image_errors, head_of, open_source, status_of
from hvdb.media.photo import Photo
from hvdb.media.video import Video
from hvdb.schema.limits import MAX_PIXELS

_HEADER_BYTES = 1 << 18
_LONGEST_CLIP_SECONDS = 6  # a Live Photo's lasts about three
_SAME_SHOT_SECONDS = 2
_SIDE = 32


def belong_together(photo_path: str, other_path: str, status: Callable[[str], Status] = status_of) -> bool:
    """Look inside two files that share a name. The answer is cached on disk until either changes.

    Modification times cannot settle it: copying a folder gives all of its files the same one.

    Args:
        photo_path: A JPEG or HEIC.
        other_path: A RAW file or a video.
        status: Gives a file's status. With a listing's, a known pair costs no request.

    Returns:
        Whether the other file is the photo's RAW or its Live Photo clip. False if either is unreadable.
    """
    try:
        photo, other = status(photo_path), status(other_path)
    except (OSError, ImageError):
        return False
    stamps = f"{photo.size} {photo.etag or photo.mtime_ns} {other.size} {other.etag or other.mtime_ns}"
    key = xxhash.xxh3_64_hexdigest(os.fsencode(f"{photo_path}\0{other_path}\0{stamps}"))
    answers = _answers()
    if key not in answers.known:
        try:
            with (
                open_source(photo_path, photo, peek=True) as first,
                open_source(other_path, other, peek=True) as second,
                as_image_errors(),
            ):
                answers.add(key, _are_one_photo(first, second))
        except ImageError:
            return False
    return answers.known[key]


class _Answers:
    """A line for each pair that was looked into: its key, and yes or no."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.known: dict[str, bool] = {}
        with suppress(OSError), path.open(encoding="ascii", errors="replace") as file:
            lines = (line.partition(" ") for line in file)
            self.known = {key: answer == "yes\n" for key, _, answer in lines if answer in ("yes\n", "no\n")}

    def add(self, key: str, answer: bool) -> None:
        self.known[key] = answer
        with suppress(OSError):  # a cache that cannot be written only costs time
            make_own_folder(self._path.parent)
            with self._path.open("a", encoding="ascii") as file:
                file.write(f"{key} {'yes' if answer else 'no'}\n")


@cache
def _answers() -> _Answers:
    return _Answers(cache_root() / "pairs" / "answers-1.txt")


def _are_one_photo(photo_file: BinaryIO, other_file: BinaryIO) -> bool:
    if container := video_container(other_file):
        return _is_clip_of(photo_file, Video(other_file, container))
    return _is_raw_of(Photo(photo_file), other_file)


def _is_raw_of(photo: Photo, raw_file: BinaryIO) -> bool:
    shot = _time_of_shot(photo)
    # Cameras write EXIF's spelling of the time near the start, which saves reading the whole file.
    if shot and f"{shot:%Y:%m:%d %H:%M:%S}".encode() in head_of(raw_file, _HEADER_BYTES):
        return True
    raw = Photo(raw_file)
    if shot and (raw_shot := _time_of_shot(raw)):
        return abs((shot - raw_shot).total_seconds()) <= _SAME_SHOT_SECONDS
    return likeness.show_the_same(photo.render(_SIDE, MAX_PIXELS), raw.render(_SIDE, MAX_PIXELS))


def _is_clip_of(photo_file: BinaryIO, clip: Video) -> bool:
    identifier = clip.tags.get(LIVE_PHOTO_ID)
    if identifier and identifier.encode() in head_of(photo_file, _HEADER_BYTES):  # in Apple's maker note
        return True
    if clip.duration > _LONGEST_CLIP_SECONDS:
        return False
    photo = Photo(photo_file)
    if (shot := _time_of_shot(photo)) and (filmed := _time_of_shot(clip)):
        # The photo has local time, and the clip may have UTC.
        return differ_by_a_zone(shot, filmed, timedelta(seconds=_LONGEST_CLIP_SECONDS))
    middle = clip.frame(clip.duration / 2, _SIDE, MAX_PIXELS)
    return likeness.show_the_same(photo.render(_SIDE, MAX_PIXELS), middle)


def _time_of_shot(content: Photo | Video) -> datetime | None:
    date = best_date(combine(content.metadata).dates)
    return date.clock if date and date.source != DateSource.EDIT else None
