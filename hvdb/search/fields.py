"""A column or one of hvdb's own fields, as results are shown, sorted and compared by it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hvdb.dates import iso_time
from hvdb.filters import FieldPath
from hvdb.folding import fold
from hvdb.notions.labels import field_value
from hvdb.ports import FieldKind, Payload
from hvdb.schema.hit import Hit
from hvdb.schema.payload import FOLDERS, ITS_FOLDERS, ITS_NAME, KIND, PATH, PLACE
from hvdb.storage.base import Repository
from hvdb.where import find_fields

Value = str | float | bool

EARLIEST = "0001-01-01T00:00:00"

_TYPES: dict[FieldKind, tuple[type, ...]] = {
    "text": (str,),
    "date": (str,),
    "bool": (bool,),
    "integer": (int, float),
    "float": (int, float),
}


@dataclass(frozen=True)
class Field:
    repository: Repository
    name: str
    path: FieldPath
    kind: FieldKind

    @classmethod
    def named(cls, repository: Repository, name: str) -> "Field":
        return cls(repository, name, *find_fields(repository, [name])[name])

    @property
    def is_stored(self) -> bool:
        """False if hvdb works the value out, so that the store cannot match it."""
        return self.path != KIND and self.path[-1] not in (ITS_NAME, ITS_FOLDERS)

    @property
    def is_nested(self) -> bool:
        """Whether a point also holds what its value lies in: the folders above, or a town's country."""
        return self.path in (FOLDERS, PLACE)

    def shown(self, hit: Hit) -> Any:
        """The value as it is, or None for a blank."""
        if self.path == FOLDERS or self.path[-1] == ITS_FOLDERS:
            return os.path.dirname(hit.path or "") or None
        return field_value(self.repository, self.path, hit.id, hit.payload)

    def items(self, value: object) -> list[Value]:
        """A list's items, or the one value. A time counts as its day, and another kind as blank."""
        items: list[Any] = value if isinstance(value, list) else [value]
        items = [item for item in items if isinstance(item, _TYPES[self.kind]) and item != ""]
        return [day for item in items if (day := in_utc(item)[:10])] if self.kind == "date" else items

    def own_items(self, hit: Hit) -> list[Value]:
        """What another asset must hold to have the same value. Of a place, that is its town."""
        items = self.items(self.shown(hit))
        return items[:1] if self.is_nested else items

    def comparable(self, item: Value) -> Value:
        """Equal for two spellings of one text. Two paths are one only if they are the same."""
        return fold(item) if isinstance(item, str) and self.path not in (PATH, FOLDERS) else item

    def sort_value(self, hit: Hit) -> tuple[Value, ...]:
        """Empty for a blank."""
        value = self.shown(hit)
        if self.kind == "date" and isinstance(value, str) and (moment := in_utc(value)):
            return (moment,)
        return tuple(map(self.comparable, self.items(value)))


@dataclass(frozen=True)
class Sort:
    field: Field
    is_descending: bool

    @classmethod
    def named(cls, repository: Repository, name: str) -> "Sort":
        """A minus before the name turns the order round."""
        return cls(Field.named(repository, name.removeprefix("-")), name.startswith("-"))

    def order(self, values: Sequence[tuple[Value, ...]]) -> list[int]:
        """The positions of these `sort_value`s, with blanks last. Equal ones stay as they are."""
        filled = [position for position, value in enumerate(values) if value]
        blank = [position for position, value in enumerate(values) if not value]
        return sorted(filled, key=values.__getitem__, reverse=self.is_descending) + blank

    def of_hits(self, hits: Sequence[Hit]) -> list[Hit]:
        return [hits[position] for position in self.order(list(map(self.field.sort_value, hits)))]


def key_order(key: str | int) -> tuple[bool, str | int]:
    """Ties go by key. An attached collection may have both numbers and texts as keys."""
    return isinstance(key, str), key


def columns_of(repository: Repository, hits: Sequence[Hit], names: Sequence[str]) -> list[Payload]:
    fields = [Field(repository, name, *each) for name, each in find_fields(repository, names).items()]
    return [{field.name: field.shown(hit) for field in fields} for hit in hits]


def in_utc(text: str) -> str:
    """A date or a time in one spelling, or "" if it is neither."""
    try:
        return iso_time(text).isoformat()
    except (ValueError, OverflowError):
        return ""
