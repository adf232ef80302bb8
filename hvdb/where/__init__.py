"""`--where` expressions to filters. docs/filters.md describes the language."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from hvdb.errors import InputError, NotFoundError, Remedy
from hvdb.filters import Condition, FieldPath, Filter, Native, Not
from hvdb.ports import FieldKind
from hvdb.storage.base import Fields, Repository
from hvdb.where.expression import Expression, find_field, parse
from hvdb.where.values import StoredValues

__all__ = ["NARROW", "Where", "as_parts", "find_fields", "make_filter"]

T = TypeVar("T")
Where = str | Iterable[object] | object | None

NARROW = Remedy("Narrow it with {}.", "--where", "where=")


def make_filter(repository: Repository, where: Where) -> Filter:
    """Turn what a user asked for into conditions that the store runs.

    A value that matches nothing is named in a warning, with the nearest values that exist.

    Args:
        repository: The collection. The filter names the values that it holds now, so don't keep one.
        where: An expression, a store's own filter, or a list of them that must all hold.

    Raises:
        NotFoundError: An expression names a field that the collection lacks.
        InputError: An expression cannot be read, or needs more of a field's values than can be listed.
    """
    parts = as_parts(where)
    typed = [part for part in parts if isinstance(part, str)]
    expressions = _look_up(repository, typed, parse)
    stored = StoredValues(repository.store)
    return [
        _condition(repository, stored, expressions[part]) if isinstance(part, str) else Native(part)
        for part in parts
    ]


def as_parts(where: Where) -> list[object]:
    if where is None:
        return []
    return list(where) if isinstance(where, list | tuple) else [where]


def as_expressions(where: Where) -> tuple[str, ...]:
    """A filter that is to be stored, and applied again as the collection changes."""
    parts = as_parts(where)
    if not all(isinstance(part, str) for part in parts):
        raise InputError('A store\'s own filter cannot be kept. Give expressions such as "year>=2012".')
    return tuple(map(str, parts))


def find_fields(repository: Repository, names: Sequence[str]) -> dict[str, tuple[FieldPath, FieldKind]]:
    """Each name's field, whatever its case and accents. Raises NotFoundError."""
    return _look_up(repository, names, find_field)


def _look_up(repository: Repository, typed: Sequence[str], read: Callable[[str, Fields], T]) -> dict[str, T]:
    """Any point of an attached collection may bring a field, so all are read before one is called unknown."""
    if not typed:
        return {}
    with suppress(NotFoundError):
        usual = repository.fields()
        return {each: read(each, usual) for each in typed}
    every = repository.fields_with(repository.payloads())
    return {each: read(each, every) for each in typed}


def _condition(repository: Repository, stored: StoredValues, expression: Expression) -> Condition:
    # A search without a filter starts sooner without these.
    from hvdb.where.quantities import quantity_condition
    from hvdb.where.texts import text_condition

    if expression.kind == "text":
        condition = text_condition(repository, stored, expression)
    else:
        condition = quantity_condition(repository.store, expression)
    return Not(condition) if expression.is_negated else condition
