"""`--where` expressions to filters. docs/filters.md describes the language."""

from collections.abc import Iterable

from hvdb.errors import Remedy
from hvdb.filters import Condition, Filter, Native, Not
from hvdb.storage.base import Repository
from hvdb.where.expression import Expression, find_field, parse
from hvdb.where.values import StoredValues

__all__ = ["NARROW", "Where", "find_field", "make_filter"]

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
    parts = [] if where is None else list(where) if isinstance(where, list | tuple) else [where]
    fields = repository.fields() if any(isinstance(part, str) for part in parts) else {}
    stored = StoredValues(repository.store)
    return [
        _condition(repository, stored, parse(part, fields)) if isinstance(part, str) else Native(part)
        for part in parts
    ]


def _condition(repository: Repository, stored: StoredValues, expression: Expression) -> Condition:
    # A search without a filter starts sooner without these.
    from hvdb.where.quantities import quantity_condition
    from hvdb.where.texts import text_condition

    if expression.kind == "text":
        condition = text_condition(repository, stored, expression)
    else:
        condition = quantity_condition(repository.store, expression)
    return Not(condition) if expression.is_negated else condition
