"""What a scan leaves out, and the words in which it says so."""

import os
import re
from collections.abc import Sequence
from fnmatch import translate

from hvdb.files import absolute, is_url

HIDDEN = "hidden"
EXCLUDED = "excluded"
REMOVED = "removed earlier"
NO_PICTURE = "a row with no picture"
SYSTEM_FOLDER = "a system folder"
OWN_DATA = "hvdb's own data"
APPLE_PREVIEWS = "Apple Photos' previews"
LIGHTROOM_PREVIEWS = "Lightroom's previews"
ALREADY_REACHED = "a folder already reached by another link"
RAW_OF_A_PHOTO = "a RAW file beside its own JPEG or HEIC"
LIVE_PHOTO_CLIP = "a Live Photo's clip"
VIDEO_NOT_ASKED_FOR = "videos were not asked for"
SIDECAR = "a sidecar"
ARCHIVE = "an archive: unpack it, and ingest its folder"

_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "recycler"}
    | {"__macosx", "network trash folder", "system volume information", "lost+found"}
)
# In the libraries of Photos, iPhoto and Aperture.
_APPLE_PREVIEWS = re.compile(
    r"\.(photoslibrary|photolibrary|migratedphotolibrary|aplibrary)/(scopes/[^/]+/)?"
    r"(resources|private|previews|thumbnails)$",
    re.IGNORECASE,
)


def unread_extension(suffix: str) -> str:
    """The reason for leaving out a file with this extension, or with none."""
    return f"extension .{suffix}" if suffix else "no extension"


def why_folder_is_left_out(path: str) -> str | None:
    """The reason, if the folder is a system's or a program's and not the user's."""
    name = os.path.basename(path).lower()
    if name in _SYSTEM_FOLDERS:
        return SYSTEM_FOLDER
    if name.endswith(".lrdata"):
        return LIGHTROOM_PREVIEWS
    return APPLE_PREVIEWS if _APPLE_PREVIEWS.search(path.replace(os.sep, "/")) else None


class Excludes:
    """The user's patterns. Each matches a name, or a path from the scanned folder, in any case.

    A path may also begin with the folder's own name or path, or with one that it had before it moved.
    """

    def __init__(self, patterns: Sequence[str], former_roots: Sequence[str] = ()) -> None:
        self._former_roots = [root.replace("/", os.sep) for root in former_roots]
        expressions = [translate(_normalised(pattern)) for pattern in patterns]
        self._any = re.compile("|".join(expressions), re.IGNORECASE) if expressions else None

    def match(self, path: str, root: str) -> bool:
        """Whether a path found under `root` is excluded."""
        if not self._any:
            return False
        path, root = path.replace("/", os.sep), root.replace("/", os.sep)  # a URL, on Windows
        below = path[len(root) :].lstrip(os.sep)
        spellings = [os.path.basename(path), below, os.path.join(os.path.basename(root), below), path]
        for former in self._former_roots:
            spellings += os.path.join(os.path.basename(former), below), os.path.join(former, below)
        return any(map(self._any.match, spellings))


def _normalised(pattern: str) -> str:
    return absolute(pattern).replace("/", os.sep) if is_url(pattern) else os.path.normpath(pattern)
