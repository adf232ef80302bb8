"""An asset is one thing that the user owns. Each of its pictures is a part, and one point in the store."""

from typing import Literal

import msgspec

from hvdb.ports import Payload

Region = tuple[float, float, float, float]  # left, top, width and height, as shares of a picture

# Raise it when files come to give other facts or pixels. The next ingest then reads stored ones again.
READER_VERSION = 1


class Facts(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a photo or a video says about itself. The fields are stored under these names."""

    width: int | None = None
    height: int | None = None
    taken: str | None = None  # ISO 8601, in the camera's local time where that is known
    camera: str | None = None
    rating: int | None = None
    keywords: tuple[str, ...] = ()
    person: tuple[str, ...] = ()
    favourite: bool = False
    latitude: float | None = None
    longitude: float | None = None
    place: tuple[str, ...] = ()  # town, region and country
    kind: Literal["photo", "video"] = "photo"
    duration: float | None = None  # of a video, in seconds


class Part(Facts, frozen=True, kw_only=True, omit_defaults=True):
    """One picture, and the file that it was read from."""

    path: str | None = None
    root: str | None = None  # the ingested folder in which the file was found
    hash: str | None = None  # of the file; of the vector, for one that came without a file
    time: float | None = None  # of a video's frame, in seconds
    region: Region | None = None  # of a long picture's square
    turn: int = 1  # the EXIF orientation by which a sidecar turns the picture, after the file's own
    sketch: str | None = None

    # While these stay as they are, the file is not read again.
    size: int | None = None
    mtime_ns: int | None = None
    inode: str | None = None  # as text, since it may not fit a signed integer
    ctime_ns: int | None = None
    etag: str | None = None  # of a remote file
    sidecar_stamp: str | None = None
    reader_version: int = 0

    catalogue: str | None = None  # the mark of the one that brought its asset's id
    row_stamps: tuple[str, ...] = ()  # for each catalogue, MARK:CHECKSUM of the columns that it last gave
    former_paths: tuple[str, ...] = ()  # since a catalogue last named it, oldest first, as `storable` text
    displaced: bool = False  # another picture has taken the path, and this one has not turned up elsewhere
    vector_hash: str | None = None  # of a vector that the user gave in place of the file's own

    @property
    def order_in_file(self) -> tuple[float, tuple[float, ...]]:
        """Frames go by their times, and a whole picture comes before its squares."""
        return self.time or 0, self.region or ()


class Asset(msgspec.Struct, frozen=True):
    key: str  # the id from a catalogue, or else the path of the first part
    columns: Payload
    parts: tuple[Part, ...]
    missing_parts: int = 0  # of those that its points say it has
