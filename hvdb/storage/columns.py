"""What the user's columns hold, kept with the collection so that filters and later catalogues know it."""

import json
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any

import msgspec

from hvdb.errors import FormatError
from hvdb.ports import FieldKind, Store
from hvdb.progress import log
from hvdb.schema.columns import common_kind, merge_columns
from hvdb.schema.document import REPAIR
from hvdb.schema.payload import with_words

# Both are plain dictionaries by column, in the format of the collection's record.
COLUMNS = "columns"
FORMS = "column_forms"
_MAX_INDEXED = 64  # each index costs time whenever the collection is opened
_MAX_LISTED = 100_000


def stored_kinds(store: Store) -> dict[str, FieldKind]:
    return _read(store, COLUMNS, dict[str, FieldKind])


def stored_forms(store: Store) -> dict[str, str]:
    """Whether each column holds lists or single values."""
    return _read(store, FORMS, dict[str, str])


def stored_values(store: Store, name: str) -> Iterator[object]:
    """A column's values, from its index if that can list them. They may repeat."""
    listed = store.distinct_values((name,), _MAX_LISTED) if stored_kinds(store).get(name) == "text" else None
    if listed is not None and len(listed) < _MAX_LISTED:
        return iter(listed)
    return (payload[name] for points in store.scroll() for payload in points.payloads if name in payload)


def index_columns(store: Store) -> None:
    for name, kind in list(stored_kinds(store).items())[:_MAX_INDEXED]:
        store.index_field((name,), kind)


def register_columns(store: Store, new: Mapping[str, FieldKind], new_forms: Mapping[str, str]) -> None:
    """Record and index the columns. One that now needs to be text becomes text in every point."""
    with store.exclusive():
        forms = stored_forms(store)
        if (all_forms := {**forms, **new_forms}) != forms:
            store.write_document(FORMS, json.dumps(all_forms).encode())
        before = stored_kinds(store)
        after = before | {name: common_kind(before.get(name), kind) for name, kind in new.items()}
        changed = [name for name in after if after[name] != before.get(name)]
        for name in changed:
            if name in before and after[name] == "text":
                log.warning("The column %r now holds text, so its earlier values become text too.", name)
                _convert(store, name, _as_text)
            if list(after).index(name) < _MAX_INDEXED:
                store.index_field((name,), after[name])
        if changed:
            store.write_document(COLUMNS, json.dumps(after).encode())


def change_kind(store: Store, name: str, kind: FieldKind, convert: Callable[[object], object]) -> None:
    """Convert the column in every point, where None erases. The kind comes last, so a stop is made good."""
    with store.exclusive():
        kinds = stored_kinds(store) | {name: kind}
        _convert(store, name, convert)
        if list(kinds).index(name) < _MAX_INDEXED:
            store.index_field((name,), kind)
        store.write_document(COLUMNS, json.dumps(kinds).encode())


def unregister_columns(store: Store, names: Set[str]) -> None:
    for document, known in ((COLUMNS, stored_kinds(store)), (FORMS, stored_forms(store))):
        kept = {name: each for name, each in known.items() if name not in names}
        store.write_document(document, json.dumps(kept).encode())


def _read(store: Store, document: str, kind: Any) -> dict[str, Any]:
    data = store.read_document(document)
    try:
        return {} if data is None else msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise FormatError("This collection's list of columns is damaged.", REPAIR) from error


def _convert(store: Store, name: str, convert: Callable[[object], object]) -> None:
    for points in store.scroll():
        rewritten = {
            id: with_words(merge_columns(payload, {name: value}))
            for id, payload in zip(points.ids, points.payloads, strict=True)
            if name in payload and (value := convert(payload[name])) != payload[name]
        }
        store.set_payloads(list(rewritten), list(rewritten.values()))


def _as_text(value: object) -> object:
    if isinstance(value, list):
        return list(map(_as_text, value))
    return json.dumps(value) if isinstance(value, int | float) else value
