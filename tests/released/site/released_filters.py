"""The filter conditions of 0.1.0, and no others, as tests of a point."""

import operator
from datetime import UTC, datetime

from released_checks import require, require_only

from hvdb.filters import AnyOf, Between, HasVector, Native, Not, OneOf

BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def compile_filter(where):
    tests = [compile_condition(condition) for condition in where]
    return lambda point: all(test(point) for test in tests)


def compile_condition(condition):
    """Types are compared exactly: a new subclass would mean something that this store ignores."""
    kind = type(condition)
    require(kind in (OneOf, Between, HasVector, AnyOf, Not, Native), condition)
    if kind is OneOf:
        return _one_of(condition)
    if kind is Between:
        return _between(condition)
    if kind is HasVector:
        require_only(condition, "name")
        return lambda point: condition.name in point.vectors
    if kind is AnyOf:
        require_only(condition, "conditions")
        tests = [compile_condition(each) for each in condition.conditions]
        return lambda point: any(test(point) for test in tests)
    if kind is Not:
        require_only(condition, "condition")
        test = compile_condition(condition.condition)
        return lambda point: not test(point)
    # This store's own filter is a function of the payload.
    require_only(condition, "filter")
    require(callable(condition.filter), condition)
    return lambda point: condition.filter(point.payload)


def require_path(path):
    require(isinstance(path, tuple) and all(isinstance(name, str) for name in path), path)


def _one_of(condition):
    require_only(condition, "path", "values")
    require_path(condition.path)
    types = {type(value) for value in condition.values}
    require(len(types) <= 1 and types <= {str, int, bool}, condition)
    return lambda point: any(
        type(item) in types and item in condition.values for item in _items(point, condition.path)
    )


def _between(condition):
    require_only(condition, "path", *BOUNDS)
    require_path(condition.path)
    given = {name: getattr(condition, name) for name in BOUNDS if getattr(condition, name) is not None}
    read = _time if any(isinstance(bound, str) for bound in given.values()) else _number
    bounds = {BOUNDS[name]: read(bound) for name, bound in given.items()}
    require(None not in bounds.values(), condition)

    def is_within(value):
        return value is not None and all(compare(value, bound) for compare, bound in bounds.items())

    return lambda point: any(is_within(read(item)) for item in _items(point, condition.path))


def _items(point, path):
    value = point.payload
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, list) else [value]


def _number(value):
    return value if type(value) in (int, float) else None


def _time(value):
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
