"""How a part is stored: its point's id, and a payload with the user's columns beside hvdb's own fields."""

import hashlib
import os
import uuid
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from more_itertools import collapse

from hvdb.errors import FormatError
from hvdb.files import is_url
from hvdb.filters import EACH, FieldPath
from hvdb.ports import FieldKind, Payload, PointId
from hvdb.schema.asset import Asset, Part
from hvdb.schema.words import OWN_TEXTS, words_of
from hvdb.text import restored, storable

OWN = "_hvdb"
PATH = (OWN, "path")
HASH = (OWN, "hash")
FOLDERS = (OWN, "folders")
PART_NUMBER = (OWN, "part")  # absent from a first part
CAMERA = (OWN, "camera")
PLACE = (OWN, "place")
KEYWORDS = (OWN, "keywords")
PERSON = (OWN, "person")
RATING = (OWN, "rating")
FAVOURITE = (OWN, "favourite")  # absent from all others
WORDS = (OWN, "words")  # for the store's own text search
KIND = (OWN, "kind")  # absent from a photo

# After the path of a field that holds files' paths, these name what is read from it and not stored.
ITS_NAME = "<name>"
ITS_FOLDERS = "<folders>"
NAME = (*PATH, ITS_NAME)

# What a filter can name, besides the user's columns. Each that is stored has an index.
OWN_FIELDS: dict[str, tuple[FieldPath, FieldKind]] = {
    "path": (PATH, "text"),
    "folder": (FOLDERS, "text"),
    "taken": ((OWN, "taken"), "date"),
    "camera": (CAMERA, "text"),
    "width": ((OWN, "width"), "integer"),
    "height": ((OWN, "height"), "integer"),
    "hash": (HASH, "text"),
    "name": (NAME, "text"),
    "place": (PLACE, "text"),
    "keyword": (KEYWORDS, "text"),
    "person": (PERSON, "text"),
    "rating": (RATING, "integer"),
    "favourite": (FAVOURITE, "bool"),
    "kind": (KIND, "text"),
}

_KEYS = uuid.UUID("7d1c8f0e-52b4-4c39-9a6e-68766462f001").bytes  # stored ids depend on this
_PART_DIGITS = 8
_FILE_NAMES = ("key", "path", "root", "camera")  # the fields that may hold bytes which are not UTF-8
_BOOKKEEPING = (
    *("folders", "sketch", "inode", "ctime_ns", "etag", "sidecar_stamp", "reader_version"),
    *("vector_hash", "catalogue", "row_stamps", "former_paths", "words"),
)


class StoredPart(NamedTuple):
    """All that one payload says."""

    key: str
    columns: Payload
    part: Part
    number: int  # from 0
    total: int  # of the asset's parts


def point_id(key: str, number: int = 0) -> str:
    """The same key always gives the same id, so every write can be repeated.

    The ids of an asset's parts differ only in their last digits, so a search can group them unread.
    """
    first = _uuid5(storable(key).encode(errors="replace"))
    if not number:
        return first
    ending = int(first[-_PART_DIGITS:], 16) ^ number
    return f"{first[:-_PART_DIGITS]}{ending:0{_PART_DIGITS}x}"


def id_stem(id: PointId) -> str:
    """What the ids of one asset's parts have in common."""
    return str(id)[:-_PART_DIGITS]


def point_ids(asset: Asset) -> list[str]:
    return [point_id(asset.key, number) for number in range(len(asset.parts) + asset.missing_parts)]


def to_payloads(asset: Asset) -> list[Payload]:
    """Every part carries its asset's key and columns, so that filters run inside the store."""
    payloads = []
    for number, part in enumerate(asset.parts):
        fields = {"key": asset.key, **msgspec.to_builtins(part)}
        own: Payload = {
            name: list(each) if isinstance(each, tuple) else each for name, each in fields.items()
        }
        own |= {name: storable(own[name]) for name in _FILE_NAMES if name in own}
        if part.path:
            own["folders"] = list(_folders(storable(os.path.dirname(part.path))))
        if number:
            own["part"] = number
        if len(asset.parts) > 1:
            own["parts"] = len(asset.parts)
        payloads.append(with_words({**asset.columns, OWN: own}))
    return payloads


def searched_fields(payload: Payload) -> Payload:
    own = payload.get(OWN, {})
    return user_columns(payload) | {OWN: {name: own[name] for name in OWN_TEXTS if name in own}}


def with_words(payload: Payload) -> Payload:
    words = words_of(searched_fields(payload))
    return payload | {OWN: payload[OWN] | {WORDS[-1]: " ".join(words)}} if words else payload


def from_payload(payload: Payload) -> StoredPart:
    try:
        own = _restored(payload[OWN])
        part = msgspec.convert(own, Part)
        return StoredPart(own["key"], user_columns(payload), part, own.get("part", 0), own.get("parts", 1))
    except (KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        raise FormatError("A point lacks hvdb's fields: it is damaged, or hvdb did not write it.") from error


def shown_payload(payload: Payload) -> Payload:
    """The payload as a hit shows it."""
    own = _restored(payload.get(OWN, {}))
    return user_columns(payload) | {OWN: {name: own[name] for name in own if name not in _BOOKKEEPING}}


def part_number(payload: Payload) -> int:
    return lookup(payload, PART_NUMBER) or 0


def user_columns(payload: Payload) -> Payload:
    return {name: value for name, value in payload.items() if name != OWN}


def lookup(payload: Payload, path: FieldPath) -> Any:
    """The value, or None. Through a list of objects, it is a list of all that they hold there."""
    value: Any = payload
    for depth, name in enumerate(path):
        if name == EACH and isinstance(value, list):
            found = [lookup(item, path[depth + 1 :]) for item in value]
            return [each for each in collapse(found, base_type=dict) if each is not None] or None
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _uuid5(name: bytes) -> str:
    """As `uuid.uuid5` gives it, in a third of the time: a rescan needs one for every file."""
    digits = hashlib.sha1(_KEYS + name, usedforsecurity=False).hexdigest()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


def _restored(own: Payload) -> Payload:
    for name in _FILE_NAMES:
        if "\0" in own.get(name, ""):
            own = own | {name: restored(own[name])}
    return own


@lru_cache(maxsize=64)
def _folders(folder: str) -> tuple[str, ...]:
    """Every folder above a file, by path and by name: one keyword index then answers "under this folder"."""
    upwards: list[str] = []
    parent, name = os.path.split(folder)
    while name:
        upwards += (name, folder)
        if is_url(folder) and not is_url(parent):  # a bucket or a host
            return tuple(reversed(upwards))
        folder = parent
        parent, name = os.path.split(folder)
    return (folder, *reversed(upwards))
