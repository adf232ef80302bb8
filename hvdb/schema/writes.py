"""Writes that belong together, as they are noted down before they are made."""

import msgspec

from hvdb.ports import Payload

FORMAT = 1


class Writes(msgspec.Struct, frozen=True):
    """All by point id. Making them a second time changes nothing."""

    points: tuple[tuple[str, Payload], ...] = ()
    vectors: bytes = b""  # a row of little-endian float32 for each of `points`, in their order
    payloads: tuple[tuple[str, Payload], ...] = ()  # of points that keep their vectors
    deleted: tuple[str, ...] = ()
    format: int = FORMAT
