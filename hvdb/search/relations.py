"""Filters that compare with the query's own row: the same gender, or another colour."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cached_property

from more_itertools import always_iterable, map_reduce

from hvdb.errors import InputError, Remedy
from hvdb.filters import AnyOf, Between, Condition, Filter, Not, OneOf
from hvdb.progress import log
from hvdb.schema.hit import Hit
from hvdb.schema.payload import FOLDERS, HASH, PATH
from hvdb.search.fields import Field, Value
from hvdb.storage.base import Repository
from hvdb.text import storable
from hvdb.where.values import StoredValues

Names = str | Sequence[str] | None

_LAST_DIGIT = 2e-15  # Qdrant may read a fraction back wrong by this share


class Matcher:
    """Makes the conditions for one field. Its stored spellings are listed once, for all queries."""

    def __init__(self, field: Field) -> None:
        self.field = field

    def holding_any(self, items: Sequence[Value]) -> Condition:
        path = self.field.path
        if self.field.kind != "text":
            return AnyOf([self._equal_to(item) for item in dict.fromkeys(items)])
        spellings = {storable(str(item)) for item in items}
        spellings.update(*(self._spellings.get(self.field.comparable(item), ()) for item in items))
        return OneOf(path, sorted(spellings))

    def _equal_to(self, item: Value) -> Condition:
        path = self.field.path
        if isinstance(item, bool):
            return OneOf(path, [item])
        if isinstance(item, str):
            day = date.fromisoformat(item)
            end = f"{day + timedelta(days=1)}T00:00:00" if day < date.max else None
            return Between(path, gte=f"{day}T00:00:00", lt=end)
        slack = 0 if isinstance(item, int) else abs(item) * _LAST_DIGIT
        return Between(path, gte=item - slack, lte=item + slack)

    @cached_property
    def _spellings(self) -> dict[Value, list[str]]:
        if self.field.path in (PATH, FOLDERS, HASH):
            return {}
        listed = StoredValues(self.field.repository.store).of(self.field.path)
        return map_reduce(listed, self.field.comparable)


class Relations:
    """Two assets have the same value if they share one. So a blank is the same as nothing."""

    def __init__(self, repository: Repository, same: Names, different: Names) -> None:
        self.same = [_matcher(repository, name) for name in always_iterable(same)]
        self.different = [_matcher(repository, name) for name in always_iterable(different)]

    def __bool__(self) -> bool:
        return bool(self.same or self.different)

    def to_row(self, row: Hit) -> Filter | None:
        """The conditions for this query, or None if no asset can pass."""
        conditions: list[Condition] = []
        for matcher in self.same:
            if not (items := matcher.field.own_items(row)):
                log.warning("A query has no value for %r, so nothing is the same in it.", matcher.field.name)
                return None
            conditions.append(matcher.holding_any(items))
        for matcher in self.different:
            if items := matcher.field.own_items(row):
                conditions.append(Not(matcher.holding_any(items)))
        return conditions


def _matcher(repository: Repository, name: str) -> Matcher:
    field = Field.named(repository, name)
    if not field.is_stored:
        raise InputError(
            f"{name!r} is not a stored column, so it cannot be compared with the query's.",
            Remedy("Name its value with {}.", "--where", "where="),
        )
    return Matcher(field)
