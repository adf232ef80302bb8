"""The folders that a collection was ingested from."""

import msgspec

FORMAT = 1


class Source(msgspec.Struct, frozen=True):
    path: str
    exclude: tuple[str, ...] = ()


class Sources(msgspec.Struct, frozen=True):
    folders: tuple[Source, ...] = ()
    format: int = FORMAT
