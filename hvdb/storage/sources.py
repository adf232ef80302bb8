"""The folders that a collection knows, each with its excludes and its catalogues."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from hvdb.ports import Store
from hvdb.schema.document import from_json, to_json
from hvdb.sources.folders import is_under

SOURCES = "sources"
FORMAT = 1


class KnownCatalogue(msgspec.Struct, frozen=True, omit_defaults=True):
    """A catalogue's file and options, as `Metadata` has them."""

    file: str
    id_column: str | None = None
    path_column: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    list_columns: str | None = None
    checksum: str | None = None  # of the file, when all of its rows had been stored


class Source(msgspec.Struct, frozen=True):
    path: str
    exclude: tuple[str, ...] = ()
    catalogues: tuple[KnownCatalogue, ...] = ()  # the one that was last given comes last
    former_paths: tuple[str, ...] = ()  # of the folders whose excludes it took over, which may name them

    def without_catalogues(self, files: Iterable[str]) -> "Source":
        return replace(self, catalogues=tuple(each for each in self.catalogues if each.file not in files))


class Sources(msgspec.Struct, frozen=True):
    folders: tuple[Source, ...] = ()
    format: int = FORMAT


def known_sources(store: Store) -> list[Source]:
    data = store.read_document(SOURCES)
    if data is None:
        return []
    return list(from_json(data, Sources, "This collection's list of folders", FORMAT).folders)


def remember_sources(store: Store, sources: Iterable[Source]) -> None:
    with store.exclusive():
        known = known_sources(store)
        by_path = {source.path: source for source in [*known, *sources]}
        _replace(store, known, list(by_path.values()))


def forget_sources(store: Store, paths: Iterable[str]) -> None:
    """Forget the folders with those under them, and the catalogues that have these paths."""
    with store.exclusive():
        known = kept = known_sources(store)
        for path in paths:
            kept = [source.without_catalogues([path]) for source in kept if not is_under(source.path, path)]
        _replace(store, known, kept)


def _replace(store: Store, before: list[Source], after: list[Source]) -> None:
    if after != before:
        store.write_document(SOURCES, to_json(Sources(tuple(after))))
