"""Sorting one folder's files into pictures, and the files that only accompany one."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hvdb.schema.extensions import ARCHIVE, JPEG_LIKE, PHOTO, RAW, VIDEO
from hvdb.schema.problems import Skipped
from hvdb.sources import rules, sidecars
from hvdb.sources.volumes import FolderEntry

BelongTogether = Callable[[str, str], bool]

_DEVELOPED = PHOTO - RAW
_CLIP_SUFFIXES = ("mov", "mp4")
_CLIP_ENDING = re.compile(r"_(3|hevc)$")  # as Apple Photos and iCloud's downloaders name a clip
_PIXEL_SHOT = re.compile(r"pxl_\d{8}_\d+(?=\.)")  # before such endings as .MP and .RAW-01.COVER


class Name:
    """A file's path, and its stem and extension in lower case."""

    __slots__ = ("path", "stem", "suffix")

    def __init__(self, entry: FolderEntry) -> None:
        self.path = entry.path
        self.stem, dot, self.suffix = entry.name.lower().rpartition(".")
        if not dot:
            self.stem, self.suffix = self.suffix, ""


class Sorted(NamedTuple):
    pictures: dict[str, tuple[str, ...]]  # the sidecars of each, by its path
    skipped: list[Skipped]


def sort_files(names: Sequence[Name], videos: bool, belong_together: BelongTogether) -> Sorted:
    """Decide which of a folder's files to read.

    Args:
        names: The files, without those that are hidden or excluded.
        videos: Whether videos are read.
        belong_together: Whether a photo and a RAW file or a clip of the same name are one picture.

    Returns:
        The pictures in the order of `names`, and every other file with the reason.
    """
    suffixes = {name.suffix for name in names}
    if suffixes <= _DEVELOPED:  # the usual folder, in which no file can accompany another
        return Sorted({name.path: () for name in names}, [])
    owners = _owners_of_companions(names, videos, belong_together)
    kept = [
        name
        for name in names
        if (name.suffix in PHOTO or (videos and name.suffix in VIDEO)) and name.path not in owners
    ]
    pictures: dict[str, tuple[str, ...]] = {name.path: () for name in kept}
    if candidates := [name.path for name in names if name.suffix in sidecars.SUFFIXES]:
        pictures = _with_sidecars(kept, owners, sidecars.Sidecars(candidates))
    in_use = {sidecar for found in pictures.values() for sidecar in found}
    skipped = [
        Skipped(name.path, rules.SIDECAR if name.path in in_use else _reason(name, videos))
        for name in names
        if name.path not in pictures
    ]
    return Sorted(pictures, skipped)


def possible_pairs(names: Sequence[Name], videos: bool) -> list[tuple[str, str]]:
    """The paths of each photo and of a RAW file or a clip that is named like it."""
    others = [name for name in names if name.suffix in RAW or (videos and name.suffix in _CLIP_SUFFIXES)]
    if not others:
        return []
    photos = defaultdict(list)
    for name in names:
        if name.suffix in JPEG_LIKE:
            photos[_shot(name.stem)].append(name.path)
    pairs = []
    for other in others:
        stem = _shot(other.stem)
        if other.suffix in _CLIP_SUFFIXES and stem not in photos:
            stem = _CLIP_ENDING.sub("", stem)
        pairs += [(photo, other.path) for photo in photos.get(stem, ())]
    return pairs


def _shot(stem: str) -> str:
    """What the names of one shot's files have in common."""
    return found[0] if (found := _PIXEL_SHOT.match(stem)) else stem


def _owners_of_companions(
    names: Sequence[Name], videos: bool, belong_together: BelongTogether
) -> dict[str, str]:
    """The path of each RAW file and clip that belongs to a photo, and the path of that photo."""
    owners = {}
    for photo, other in possible_pairs(names, videos):
        if other not in owners and belong_together(photo, other):
            owners[other] = photo
    return owners


def _with_sidecars(
    kept: Sequence[Name], owners: dict[str, str], available: sidecars.Sidecars
) -> dict[str, tuple[str, ...]]:
    # Editors write a.xmp for a RAW file. Among unrelated files named a, it is that one's, or else a photo's.
    raw_stems = {name.stem for name in kept if name.suffix in RAW}
    photo_stems = {name.stem for name in kept if name.suffix in PHOTO}
    found = {}
    for name in kept:
        rivals = photo_stems if name.suffix in VIDEO else raw_stems
        found[name.path] = available.of(name.path, owns_stem=name.suffix in RAW or name.stem not in rivals)
    for companion, photo in owners.items():
        found[photo] += available.of(companion, owns_stem=False)
    return {path: tuple(dict.fromkeys(paths)) for path, paths in found.items()}


def _reason(name: Name, videos: bool) -> str:
    if name.suffix in RAW:
        return rules.RAW_OF_A_PHOTO
    if name.suffix in VIDEO:
        return rules.LIVE_PHOTO_CLIP if videos else rules.VIDEO_NOT_ASKED_FOR
    if name.suffix in ARCHIVE or name.stem.endswith(".tar"):
        return rules.ARCHIVE
    return rules.unread_extension(name.suffix)
