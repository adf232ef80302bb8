"""The values that a filter can be picked from, each with the number of assets that it would leave."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from hvdb.browse.listing import first_parts_suffice
from hvdb.browse.newest import TAKEN
from hvdb.errors import InputError
from hvdb.filters import AnyOf, Between, Condition, Filter, Not, OneOf
from hvdb.folding import fold
from hvdb.ports import FieldKind, Points
from hvdb.schema.payload import CAMERA, FOLDERS, KEYWORDS, KIND, OWN, PERSON, PLACE, RATING, lookup
from hvdb.search.fields import EARLIEST, Field, Value
from hvdb.storage.base import Repository
from hvdb.storage.points import parts_by_asset
from hvdb.text import restored

_OWN_FACETS = (PLACE, PERSON, TAKEN, RATING, KIND, KEYWORDS, CAMERA)
_MAX_TEXTS = 1_000_000
_MAX_COUNTED = 100  # numbers or years, each of which takes a request
_PROBE = 128


@dataclass(frozen=True)
class Facet:
    """A field's values, to pick a filter from.

    Attributes:
        field: Its name.
        kind: "text", "integer", "float", "bool" or "date".
        values: Pairs of a value and the number of assets that the filter FIELD=VALUE leaves. Texts go by
            that number, and the others from the largest down. A date counts by its year.
        more: How many further values there are.
    """

    field: str
    kind: FieldKind
    values: list[tuple[Value, int]]
    more: int


def facet_fields(repository: Repository) -> list[str]:
    """hvdb's own fields that some asset has a value for, and then the user's columns."""
    fields = [Field(repository, name, *each) for name, each in repository.fields().items()]
    own = {field.path: field for field in fields if field.path[0] == OWN}
    filled = [own[path] for path in _OWN_FACETS if path in own and _is_filled(own[path])]
    columns = [field for field in fields if field.path[0] != OWN and field.is_stored]
    return [field.name for field in (*filled, *columns)]


def facet(repository: Repository, name: str, where: Filter, containing: str, limit: int) -> Facet:
    if limit < 1:
        raise InputError("A facet holds at least one value.")
    field = Field.named(repository, name)
    counts = _from_index(field, where)
    if counts is None:
        counts = _from_points(field, where)
    wanted = fold(containing)
    pairs = [(value, count) for value, count in counts.items() if count and wanted in fold(str(value))]
    if field.kind == "text":
        pairs.sort(key=lambda pair: (-pair[1], field.comparable(pair[0])))
    else:
        pairs.sort(reverse=True)
    return Facet(name, field.kind, pairs[:limit], max(0, len(pairs) - limit))


def _is_filled(field: Field) -> bool:
    """The page asks this often, so without an index the first points have to tell."""
    store = field.repository.store
    if not store.is_server or store.index_of(field.path):
        if field.kind != "text":
            return any(store.scroll([_gaps(field, [])], payload=False, batch=1))
        if (indexed := store.distinct_values(field.path, 1)) is not None:
            return bool(indexed)
    first = next(store.scroll(batch=4 * _PROBE), Points([]))
    return any(lookup(payload, field.path) is not None for payload in first.payloads)


def _from_index(field: Field, where: Filter) -> Mapping[Value, int] | None:
    """None where the store cannot count by itself, or would take longer than reading the points."""
    repository, store = field.repository, field.repository.store
    if not first_parts_suffice(repository, where, field.path):
        return None
    if field.kind == "text" and field.path != KIND:
        if not field.is_stored or field.path == FOLDERS:
            return None
        texts = store.count_values(field.path, [*where, *repository.first_parts()], _MAX_TEXTS)
        return None if texts is None else _merge_spellings(field, texts)
    conditions = _conditions(field, where) if repository.is_sole_writer else None
    if conditions is None:
        return None
    return {value: repository.count_assets([*where, each]) for value, each in conditions.items()}


def _conditions(field: Field, where: Filter) -> dict[Value, Condition] | None:
    if field.path == KIND:
        return {"photo": Not(is_video := OneOf(KIND, ["video"])), "video": is_video}
    if field.kind == "bool":
        return {flag: OneOf(field.path, [flag]) for flag in (True, False)}
    found: set[float] = set()
    store = field.repository.store
    # Each round asks for points between the values that are known, so a rare one costs only one more.
    while points := next(store.scroll([*where, _gaps(field, sorted(found))], batch=_PROBE), None):
        items = (item for payload in points.payloads for item in _items(field, lookup(payload, field.path)))
        new = {item for item in items if not isinstance(item, str)} - found
        found |= new
        if not new or len(found) > _MAX_COUNTED:
            return None
    if field.kind == "date":
        return {year: Between(field.path, gte=_start(year), lte=_end(year)) for year in found}
    return {number: Between(field.path, gte=number, lte=number) for number in found}


def _gaps(field: Field, known: list[float]) -> Condition:
    """The points that have a number or a year, and another than these."""
    if not known:
        return Between(field.path, gte=EARLIEST if field.kind == "date" else -sys.float_info.max)
    gaps = list(pairwise([None, *known, None]))
    if field.kind != "date":
        return AnyOf([Between(field.path, gt=low, lt=high) for low, high in gaps])
    return AnyOf(
        [
            Between(field.path, gt=_end(low) if low else None, lt=_start(high) if high else None)
            for low, high in gaps
            if not (low and high and low + 1 == high)
        ]
    )


def _start(year: float) -> str:
    return f"{int(year):04}-01-01T00:00:00"


def _end(year: float) -> str:
    return f"{int(year):04}-12-31T23:59:59.999999"


def _items(field: Field, value: object) -> Iterable[Value]:
    items = field.items(value)
    return (int(str(day)[:4]) for day in items) if field.kind == "date" else items


def _from_points(field: Field, where: Filter) -> Mapping[Value, int]:
    counts: Counter[Value] = Counter()
    for parts in parts_by_asset(field.repository, where):
        hits = (field.repository.to_hit(part.id, part.payload) for part in parts)
        counts.update({item for hit in hits for item in _items(field, field.shown(hit))})
    if field.kind != "text":
        return counts
    return _merge_spellings(field, {str(text): count for text, count in counts.items()})


def _merge_spellings(field: Field, counts: Mapping[str, int]) -> Mapping[Value, int]:
    """A filter takes "Red" and "red" for one value. It is shown in its commonest spelling."""
    shown: dict[Value, str] = {}
    merged: Counter[Value] = Counter()
    for stored, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        if text := restored(stored).strip():
            merged[shown.setdefault(field.comparable(text), text)] += count
    return merged
