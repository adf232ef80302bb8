"""The distinct texts that a field holds, from its index where there is one."""

from typing import NamedTuple

from hvdb.filters import FieldPath, Filter, Not, OneOf
from hvdb.ports import PointId, Store
from hvdb.schema.payload import HASH, lookup

MAX_VALUES = 1_000_000

# Without an index the values come from points: a few if the usual spellings can stand in for the rest,
# and many if the filter would otherwise be refused.
FEW_POINTS = 5_000
MANY_POINTS = 100_000
_PAGE = 500
_POINTS_BEFORE_SKIPPING = 1_000
_MAX_SKIPPED_VALUES = 5_000  # they travel with each request

# No point passes this, which every collection of hvdb's can tell from an index.
NOTHING = OneOf(HASH, [""])


class FieldTexts(NamedTuple):
    """The distinct texts that were found in a field."""

    values: list[str]
    gap: str = ""  # why the field may hold more, if it may


class StoredValues:
    """Serves one filter, and asks the store about each field once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._listed: dict[tuple[FieldPath, int], list[str] | None] = {}

    def of(self, path: FieldPath, max_points: int) -> FieldTexts:
        """The field's texts. If it has no index, up to `max_points` points are read for them."""
        values = self._from_index(path, MAX_VALUES + 1)
        if values is None:
            return self._from_points(path, max_points)
        if len(values) > MAX_VALUES:
            return FieldTexts(values, f"has more than {MAX_VALUES:,} different values")
        return FieldTexts(values)

    def _from_index(self, path: FieldPath, limit: int) -> list[str] | None:
        if (path, limit) not in self._listed:
            self._listed[path, limit] = self.store.distinct_values(path, limit)
        return self._listed.get((path, limit))

    def _from_points(self, path: FieldPath, max_points: int) -> FieldTexts:
        """The store skips the points whose value is known, so a field with few values takes few pages."""
        values: set[str] = set()
        skipping: Filter = []
        start: PointId | None = None
        points_read, has_lists = 0, False
        while points_read <= max_points and len(values) <= MAX_VALUES:
            page = next(self.store.scroll(skipping, batch=_PAGE, start=start), None)
            # A scroll includes its start, and a store may give fewer points than it was asked for.
            if not page or page.ids == [start]:
                return FieldTexts(sorted(values))
            points_read += len(page) - (page.ids[0] == start)
            start = page.ids[-1]
            for payload in page.payloads:
                value = lookup(payload, path)
                has_lists |= isinstance(value, list)
                items = value if isinstance(value, list) else [value]
                values.update(item for item in items if isinstance(item, str))
            if has_lists:  # a list with one known item may also hold a new one
                skipping = []
            elif points_read >= _POINTS_BEFORE_SKIPPING and 0 < len(values) <= _MAX_SKIPPED_VALUES:
                skipping = [Not(OneOf(path, sorted(values)))]
        return FieldTexts(
            sorted(values), f"has no keyword index, and {max_points:,} points did not show all its values"
        )
