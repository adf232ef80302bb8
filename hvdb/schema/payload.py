"""A point's id and payload: the user's columns at the top, and hvdb's fields under one reserved key."""

import os
import uuid
from functools import lru_cache
from typing import Any

from hvdb.filters import FieldPath
from hvdb.ports import FieldKind, Payload
from hvdb.text import restored, storable

OWN = "_hvdb"
PATH = (OWN, "path")
HASH = (OWN, "hash")
FOLDERS = (OWN, "folders")

# What `--where` can name, besides the user's columns.
OWN_FIELDS: dict[str, tuple[FieldPath, FieldKind]] = {
    "path": (PATH, "text"),
    "folder": (FOLDERS, "text"),
    "taken": ((OWN, "taken"), "date"),
    "camera": ((OWN, "camera"), "text"),
    "width": ((OWN, "width"), "integer"),
    "height": ((OWN, "height"), "integer"),
    "hash": (HASH, "text"),
}

_KEYS = uuid.UUID("7d1c8f0e-52b4-4c39-9a6e-68766462f001")  # stored ids depend on this


def point_id(key: str) -> str:
    """The same key always gives the same id, so every write can be repeated."""
    return str(uuid.uuid5(_KEYS, storable(key).encode(errors="replace").decode()))


def make_payload(columns: Payload, key: str, path: str | None, **facts: Any) -> Payload:
    own = {"key": key, "path": path, **facts}
    stored = {name: storable(v) if isinstance(v, str) else v for name, v in own.items() if v is not None}
    if path:
        stored["folders"] = list(_folders(storable(os.path.dirname(path))))
    return {**columns, OWN: stored}


def own_fields(payload: Payload) -> Payload:
    fields = payload.get(OWN, {})
    return {name: restored(v) if isinstance(v, str) else v for name, v in fields.items() if name != "folders"}


def user_columns(payload: Payload) -> Payload:
    return {name: value for name, value in payload.items() if name != OWN}


def merge_columns(stored: Payload, row: Payload) -> Payload:
    """A row's values win, its blanks (None) erase, and columns that it does not have stay."""
    return {name: value for name, value in (stored | row).items() if value is not None}


def lookup(payload: Payload, path: FieldPath) -> Any:
    value: Any = payload
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


@lru_cache(maxsize=64)
def _folders(folder: str) -> tuple[str, ...]:
    """Every folder above a file, by path and by name: one keyword index then answers "under this folder"."""
    parent, name = os.path.split(folder)
    return (*_folders(parent), folder, name) if name else (folder,)
