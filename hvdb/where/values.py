"""The distinct texts that a field holds, from its index where there is one."""

from hvdb.filters import EACH, AnyOf, FieldPath, Filter, Not, OneOf
from hvdb.ports import PointId, Store
from hvdb.progress import task
from hvdb.schema.payload import HASH, lookup

MAX_VALUES = 1_000_000

_PAGE = 1000
_MAX_SKIPPED_VALUES = 5_000  # they travel with each request

# No point passes this, which every collection of hvdb's can tell from an index.
NOTHING = OneOf(HASH, [""])


class StoredValues:
    """Serves one filter, and asks the store about each field once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._listed: dict[FieldPath, list[str]] = {}

    def of(self, path: FieldPath) -> list[str]:
        """All the field's texts, unless there are more than `MAX_VALUES`."""
        if path not in self._listed:
            indexed = self.store.distinct_values(path, MAX_VALUES + 1)
            self._listed[path] = self._from_points(path) if indexed is None else indexed
        return self._listed[path]

    def _from_points(self, path: FieldPath) -> list[str]:
        values: set[str] = set()
        start: PointId | None = None
        with task(f"Reading {path[-1]!r}, which has no index") as advance:
            while len(values) <= MAX_VALUES:
                page = next(self.store.scroll(_may_hold_others(path, values), batch=_PAGE, start=start), None)
                # A scroll includes its start, and a store may give fewer points than it was asked for.
                if not page or page.ids == [start]:
                    break
                start = page.ids[-1]
                for payload in page.payloads:
                    value = lookup(payload, path)
                    items = value if isinstance(value, list) else [value]
                    values.update(item for item in items if isinstance(item, str))
                advance(len(page))
        return sorted(values)


def _may_hold_others(path: FieldPath, known: set[str]) -> Filter:
    """Skips the points whose one value is known, so that a field with few values takes few pages.

    A list is never skipped: beside a known item it may hold a new one.
    """
    if EACH in path or not 0 < len(known) <= _MAX_SKIPPED_VALUES:
        return []
    values = sorted(known)
    in_a_list = OneOf((*path, EACH), values)
    return [AnyOf([Not(OneOf(path, values)), in_a_list])]
