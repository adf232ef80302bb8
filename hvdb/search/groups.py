"""The best hit for each value of a field."""

from collections.abc import Iterable

from hvdb.filters import Filter, Not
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

    def add(self, hits: Iterable[Hit]) -> None:
        field = self._matcher.field
        for hit in hits:
            values: set[Value | None] = set(map(field.comparable, field.own_items(hit))) or {None}
            if values.isdisjoint(self._taken) and hit.id not in self._keys:
                self.best.append(hit)
                self._items += field.own_items(hit)
                self._taken |= values
                self._keys.add(hit.id)

    def others(self) -> Filter:
        """Leaves out the groups that are taken, where the store can tell exactly which points those are."""
        field = self._matcher.field
        if not self._items or field.is_nested or not field.is_stored:
            return []
        return [Not(self._matcher.holding_any(self._items))]
