"""All the assets that pass a filter, and how many have each value of a field."""

from collections import Counter
from collections.abc import Iterator

from more_itertools import chunked

from hvdb.filters import AnyOf, Between, Condition, FieldPath, Filter, Not, OneOf
from hvdb.ports import PointId
from hvdb.schema.hit import Hit
from hvdb.schema.payload import FOLDERS, KIND, OWN, PART_NUMBER
from hvdb.search.fields import Field, Sort, Value, key_order
from hvdb.storage.base import Repository
from hvdb.storage.points import parts_by_asset
from hvdb.text import restored

_MAX_FACET_VALUES = 5_000  # they travel in the request that counts the blanks


def list_assets(repository: Repository, where: Filter, sort_by: str | None) -> Iterator[Hit]:
    """Each by its first part that passes. Only what they are sorted by is held in memory."""
    sort = Sort.named(repository, sort_by) if sort_by else None
    listed = []
    for first, *_ in parts_by_asset(repository, where):
        hit = repository.to_hit(first.id, first.payload)
        listed.append((key_order(hit.id), first.id, sort.field.sort_value(hit) if sort else ()))
    listed.sort(key=lambda each: each[0])
    order = sort.order([value for _, _, value in listed]) if sort else range(len(listed))
    return _hits_in_order(repository, [listed[position][1] for position in order])


def count_assets(repository: Repository, where: Filter) -> int:
    """Those of which any part passes."""
    if first_parts_suffice(repository, where):
        return repository.count_assets(where)
    ids = (id for points in repository.store.scroll(where, payload=False, batch=8192) for id in points.ids)
    return len(set(map(repository.asset_of, ids)))


def first_parts_suffice(repository: Repository, where: Filter, *read: FieldPath) -> bool:
    """Whether each asset's first part can stand for all of them, under a filter and in the fields to `read`.

    An asset's parts share their columns, and a video's frames also share what their file says.
    """
    if not repository.first_parts():
        return True
    if all(map(_tests_columns_only, where)) and all(path[0] != OWN for path in read):
        return True
    further_photos = [*where, Between(PART_NUMBER, gte=1), Not(OneOf(KIND, ["video"]))]
    return not repository.store.count(further_photos)


def count_values(repository: Repository, name: str, where: Filter) -> dict[Value | None, int]:
    """The commonest first, and last of all the blanks, under None."""
    field = Field.named(repository, name)
    counts = _from_facets(field, where) or _from_points(field, where)
    filled = [(value, count) for value, count in counts.items() if value is not None]
    filled.sort(key=lambda pair: (-pair[1], field.comparable(pair[0]), pair[0]))
    return dict([*filled, (None, counts[None])] if counts[None] else filled)


def _tests_columns_only(condition: Condition) -> bool:
    match condition:
        case OneOf(path) | Between(path):
            return path[0] != OWN
        case AnyOf(conditions):
            return all(map(_tests_columns_only, conditions))
        case Not(inner):
            return _tests_columns_only(inner)
    return False


def _hits_in_order(repository: Repository, ids: list[PointId]) -> Iterator[Hit]:
    for batch in chunked(ids, 2048):
        hits = repository.hits(batch)
        yield from (hits[id] for id in batch if id in hits)


def _from_facets(field: Field, where: Filter) -> Counter[Value | None] | None:
    """A facet counts points. It serves where an asset's first part can stand for all of them."""
    repository, store = field.repository, field.repository.store
    is_plain_text = field.kind == "text" and field.is_stored and field.path != FOLDERS
    if not (is_plain_text and first_parts_suffice(repository, where, field.path)):
        return None
    counts = store.count_values(field.path, [*where, *repository.first_parts()], _MAX_FACET_VALUES + 1)
    if not counts or len(counts) > _MAX_FACET_VALUES or "" in counts:
        return None
    blanks = repository.count_assets([*where, Not(OneOf(field.path, list(counts)))])
    found = Counter[Value | None]({restored(value): count for value, count in counts.items()})
    found[None] = blanks
    return found


def _from_points(field: Field, where: Filter) -> Counter[Value | None]:
    counts: Counter[Value | None] = Counter()
    for parts in parts_by_asset(field.repository, where):
        hits = (field.repository.to_hit(part.id, part.payload) for part in parts)
        items = {item for hit in hits for item in field.items(field.shown(hit))}
        counts.update(items or [None])
    return counts
