"""Typed documents as versioned JSON."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from hvdb.errors import FormatError, Remedy, check_version

T = TypeVar("T")
Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]

REPAIR = Remedy("Restore it from a copy, or run {}.", "`hvdb check --repair`", "check(repair=True)")


def to_json(document: msgspec.Struct, indent: int | None = None) -> bytes:
    # Python's own encoder, as msgspec's refuses the file names that are not UTF-8.
    fields = msgspec.to_builtins(document, enc_hook=lambda number: number.item())  # NumPy's numbers
    return json.dumps(fields, indent=indent).encode()


def parse_versioned(
    data: bytes, kind: type[T], what: str, newest_format: int, migrations: Sequence[Migration] = ()
) -> T:
    """Raises FormatError for a newer format, and ValueError for damage. The Nth migration takes format N."""
    fields = json.loads(data)
    check_version(what, fields.get("format") if isinstance(fields, dict) else None, newest_format)
    for migrate in migrations[fields["format"] - 1 :]:
        fields = migrate(fields)
    try:
        return msgspec.convert(fields | {"format": newest_format}, kind)
    except msgspec.ValidationError as error:
        raise ValueError(error) from error


def from_json(
    data: bytes, kind: type[T], what: str, newest_format: int, migrations: Sequence[Migration] = ()
) -> T:
    """One of a collection's documents. `what` names it in a message."""
    try:
        return parse_versioned(data, kind, what, newest_format, migrations)
    except ValueError as error:
        raise FormatError(f"{what} is damaged.", REPAIR) from error
