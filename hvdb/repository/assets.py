"""Finding whole assets among the points of a collection that hvdb made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from more_itertools import chunked

from hvdb.filters import AnyOf, FieldPath, Filter, OneOf
from hvdb.ports import Points, Store
from hvdb.schema.asset import Asset
from hvdb.schema.payload import FOLDERS, HASH, PATH, StoredPart, from_payload, point_id
from hvdb.text import storable


def under(path: str) -> Filter:
    """The parts whose file is this one, or lies under this folder."""
    return [AnyOf([OneOf(PATH, [storable(path)]), OneOf(FOLDERS, [storable(path)])])]


def stored_parts(store: Store, where: Filter = ()) -> Iterator[StoredPart]:
    for points in store.scroll(where, batch=2048):
        yield from map(from_payload, points.payloads)


def assets_with_keys(store: Store, keys: Iterable[str]) -> dict[str, Asset]:
    return _whole_assets(store, (store.retrieve(batch) for batch in chunked(map(point_id, keys), 1024)))


def assets_at_paths(store: Store, paths: Iterable[str]) -> dict[str, Asset]:
    return _whole_assets(store, _matching(store, PATH, map(storable, paths)))


def assets_with_hashes(store: Store, hashes: Iterable[str]) -> dict[str, Asset]:
    return _whole_assets(store, _matching(store, HASH, hashes))


def _matching(store: Store, field: FieldPath, values: Iterable[str]) -> Iterator[Points]:
    for batch in chunked(values, 256):
        yield from store.scroll([OneOf(field, batch)])


def _whole_assets(store: Store, found: Iterable[Points]) -> dict[str, Asset]:
    """The assets that the points belong to, by key."""
    parts: dict[str, dict[int, StoredPart]] = defaultdict(dict)

    def add(batches: Iterable[Points]) -> None:
        for points in batches:
            for stored in map(from_payload, points.payloads):
                parts[stored.key][stored.number] = stored

    add(found)
    others = [
        point_id(key, number)
        for key, known in parts.items()
        for number in range(next(iter(known.values())).total)
        if number not in known
    ]
    add(store.retrieve(batch) for batch in chunked(others, 1024))
    return {key: _assemble(key, known) for key, known in parts.items()}


def _assemble(key: str, parts: dict[int, StoredPart]) -> Asset:
    in_order = [parts[number] for number in sorted(parts)]
    expected = max(stored.total for stored in in_order)
    return Asset(
        key, in_order[0].columns, tuple(stored.part for stored in in_order), expected - len(in_order)
    )
