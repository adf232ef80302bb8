"""The folders that a collection knows, each with what its last ingest excluded."""

from collections.abc import Iterable

import msgspec

from hvdb.ports import Store
from hvdb.progress import log
from hvdb.schema.document import from_json, to_json
from hvdb.sources.folders import is_under

SOURCES = "sources"
FORMAT = 1


class Source(msgspec.Struct, frozen=True):
    path: str
    exclude: tuple[str, ...] = ()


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
        for old in known:
            if dropped := [pattern for pattern in old.exclude if pattern not in by_path[old.path].exclude]:
                log.warning(
                    "%s no longer excludes %s, as that was not given this time.", old.path, ", ".join(dropped)
                )
        _replace(store, known, list(by_path.values()))


def forget_sources(store: Store, folders: Iterable[str]) -> None:
    """Forget the folders, and those under them."""
    with store.exclusive():
        known = kept = known_sources(store)
        for folder in folders:
            kept = [source for source in kept if not is_under(source.path, folder)]
        _replace(store, known, kept)


def _replace(store: Store, before: list[Source], after: list[Source]) -> None:
    if after != before:
        store.write_document(SOURCES, to_json(Sources(tuple(after))))
