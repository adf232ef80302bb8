"""The best hit for each value of a field."""

from collections.abc import Iterable

from hvdb.filters import FieldPath, Filter, Not
from hvdb.schema.hit import Hit
from hvdb.search.fields import Value
from hvdb.search.relations import Matcher


class Groups:
    """Takes hits, best first, and keeps each that shares no value with a better one. Blanks are one group."""

    def __init__(self, matcher: Matcher) -> None:
        self.best: list[Hit] = []
        self._matcher = matcher
        self._items: list[Value] = []
        self._taken: set[Value | None] = set()
        self._keys: set[str | int] = set()  # another part of an asset may have another value

    @property
    def stored_path(self) -> FieldPath | None:
        """The field, if a store can group by it."""
        field = self._matcher.field
        return field.path if field.kind == "text" and field.is_stored and not field.is_nested else None

    def add(self, hits: Iterable[Hit]) -> None:
        for hit in hits:
            self._take(hit)

    def add_leaders(self, hits: Iterable[Hit]) -> None:
        """Takes each value's best hit. If one is refused though a value of it is free, it hides the next."""
        for hit in hits:
            if not self._take(hit) and not self._values(hit) <= self._taken:
                return

    def others(self) -> Filter:
        """Leaves out the groups that are taken, where the store can tell exactly which points those are."""
        field = self._matcher.field
        if not self._items or field.is_nested or not field.is_stored:
            return []
        return [Not(self._matcher.holding_any(self._items))]

    def _take(self, hit: Hit) -> bool:
        values = self._values(hit)
        if not values.isdisjoint(self._taken) or hit.id in self._keys:
            return False
        self.best.append(hit)
        self._items += self._matcher.field.own_items(hit)
        self._taken |= values
        self._keys.add(hit.id)
        return True

    def _values(self, hit: Hit) -> set[Value | None]:
        field = self._matcher.field
        return set(map(field.comparable, field.own_items(hit))) or {None}
