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
    return _parts_in(store.scroll(where, batch=2048))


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
    assets: dict[str, Asset] = {}
    several: dict[str, dict[int, StoredPart]] = defaultdict(dict)
    for stored in _parts_in(found):
        if stored.total == 1:
            assets[stored.key] = Asset(stored.key, stored.columns, (stored.part,))
        else:
            several[stored.key][stored.number] = stored
    others = [
        point_id(key, number)
        for key, known in several.items()
        for number in range(next(iter(known.values())).total)
        if number not in known
    ]
    for stored in _parts_in(store.retrieve(batch) for batch in chunked(others, 1024)):
        several[stored.key][stored.number] = stored
    return assets | {key: _assemble(key, known) for key, known in several.items()}


def _parts_in(batches: Iterable[Points]) -> Iterator[StoredPart]:
    for points in batches:
        yield from map(from_payload, points.payloads)


def _assemble(key: str, parts: dict[int, StoredPart]) -> Asset:
    in_order = [parts[number] for number in sorted(parts)]
    missing = max(stored.total for stored in in_order) - len(in_order)
    return Asset(key, in_order[0].columns, tuple(stored.part for stored in in_order), missing)
