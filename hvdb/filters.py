"""The core's own filter type. A filter is a sequence of conditions that must all hold."""

from collections.abc import Sequence
from dataclasses import dataclass

FieldPath = tuple[str, ...]
EACH = "[]"  # in a path, after the name of a list of objects: what follows is looked up in each of them


@dataclass(frozen=True)
class OneOf:
    """The field, or an item of a list in it, equals one of the values, which are all of one type."""

    path: FieldPath
    values: Sequence[str] | Sequence[int]


@dataclass(frozen=True)
class Between:
    """Bounds are all numbers, or all ISO times."""

    path: FieldPath
    gt: float | str | None = None
    gte: float | str | None = None
    lt: float | str | None = None
    lte: float | str | None = None


@dataclass(frozen=True)
class HasVector:
    name: str


@dataclass(frozen=True)
class AnyOf:
    conditions: Sequence["Condition"]


@dataclass(frozen=True)
class Not:
    condition: "Condition"


@dataclass(frozen=True)
class Native:
    """A store's own filter, passed through unread."""

    filter: object


Condition = OneOf | Between | HasVector | AnyOf | Not | Native
Filter = Sequence[Condition]
