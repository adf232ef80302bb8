"""What a photo or a video says about itself. The fields are stored under these names."""

from typing import Literal

import msgspec


class Facts(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    width: int | None = None
    height: int | None = None
    taken: str | None = None  # ISO 8601, in the camera's local time where that is known
    camera: str | None = None
    rating: int | None = None
    keywords: tuple[str, ...] = ()
    latitude: float | None = None
    longitude: float | None = None
    place: tuple[str, ...] = ()  # town, region and country
    kind: Literal["photo", "video"] = "photo"
    duration: float | None = None  # of a video, in seconds
