"""`--values-from`: prompts, or a tree, from the values of the catalogue's columns."""

from collections.abc import Sequence
from itertools import product

from hvdb.errors import InputError
from hvdb.notions.labels import label_field, read_label
from hvdb.notions.prompts import MAX_PROMPTS, Prompts
from hvdb.notions.trees import DEFAULT_TEMPLATE, Tree
from hvdb.ports import Payload, PointId
from hvdb.schema.payload import FOLDERS, lookup
from hvdb.storage.base import Repository


def from_columns(
    repository: Repository, columns: Sequence[str], templates: str | Sequence[str]
) -> Prompts | Tree:
    """One column makes prompts. Several make a tree, and so does one whose values are like "A > B"."""
    if not columns:
        raise InputError("Name a column to take the values from.")
    branches = sorted(_distinct_rows(repository, columns))
    if not branches:
        raise InputError(f"No asset has a value for {' or '.join(map(repr, columns))}.")
    if len(columns) > 1:
        return Tree.of(branches, templates, columns[-1])
    values = [value for (value,) in branches]
    if 2 * sum(" > " in value for value in values) > len(values):
        return Tree.of(values, templates, columns[0])
    return Prompts.from_templates(templates or DEFAULT_TEMPLATE, values, columns[0])


def _distinct_rows(repository: Repository, columns: Sequence[str]) -> set[tuple[str, ...]]:
    """A cell that holds a list counts once for each of its values."""
    fields = [label_field(repository, column) for column in columns]

    def cells(id: PointId, payload: Payload) -> list[list[str]]:
        row = []
        for field in fields:
            value = None if field == FOLDERS else lookup(payload, field)
            if value and isinstance(value, list):
                row.append(list(map(str, value)))
            else:
                row.append([read_label(repository, field, id, payload)])
        return row

    rows: set[tuple[str, ...]] = set()
    for points in repository.store.scroll(repository.first_parts(), batch=2048):
        for id, payload in zip(points.ids, points.payloads, strict=True):
            rows.update(row for row in product(*cells(id, payload)) if any(row))
        if len(rows) > 2 * MAX_PROMPTS:  # some differ only in letter case
            raise InputError(f"{columns[-1]!r} has more values than the limit of {MAX_PROMPTS:,} prompts.")
    return rows
