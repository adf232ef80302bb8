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
        """The store skips the points whose value is known, so a field with few values takes few pages."""
        values: set[str] = set()
        skipping: Filter = []
        start: PointId | None = None
        points_read, has_lists = 0, False
        with task(f"Reading {path[-1]!r}, which has no index") as advance:
            while len(values) <= MAX_VALUES:
                page = next(self.store.scroll(skipping, batch=_PAGE, start=start), None)
                # A scroll includes its start, and a store may give fewer points than it was asked for.
                if not page or page.ids == [start]:
                    break
                start = page.ids[-1]
                points_read += len(page)
                for payload in page.payloads:
                    value = lookup(payload, path)
                    has_lists |= isinstance(value, list)
                    items = value if isinstance(value, list) else [value]
                    values.update(item for item in items if isinstance(item, str))
                if has_lists:
                    skipping = []
                elif points_read >= _PAGE and 0 < len(values) <= _MAX_SKIPPED_VALUES:
                    skipping = _may_hold_others(path, sorted(values))
                advance(len(page))
        return sorted(values)


def _may_hold_others(path: FieldPath, known: list[str]) -> Filter:
    """A list is never skipped: beside a known item it may hold a new one."""
    in_a_list = OneOf((*path, EACH), known)
    return [AnyOf([Not(OneOf(path, known)), in_a_list])]
