"""The columns of an exported table: the key, the part's number and its file, the user's, and hvdb's own."""

import re

from hvdb.ports import FieldKind
from hvdb.schema.payload import OWN

ID, PART, PATH = LEADING = ("id", "part", "path")

# The fields of a part that travel, each in a column named like "_hvdb.taken".
PART_FIELDS: dict[str, FieldKind] = {
    "time": "float",
    "region": "float",
    "turn": "integer",
    "taken": "date",
    "camera": "text",
    "rating": "integer",
    "keywords": "text",
    "person": "text",
    "favourite": "bool",
    "place": "text",
    "latitude": "float",
    "longitude": "float",
    "width": "integer",
    "height": "integer",
    "kind": "text",
    "duration": "float",
    "hash": "text",
    "size": "integer",
    "root": "text",
    "sketch": "text",
    "displaced": "bool",
}
LIST_FIELDS = ("region", "keywords", "person", "place")
OWN_PREFIX = f"{OWN}."

_CLASHING = re.compile(rf"_*({'|'.join(LEADING)})|_*{re.escape(OWN_PREFIX)}.*")


def exported_name(column: str) -> str:
    """A user's column named like one of the table's own gets an underscore before it."""
    return f"_{column}" if _CLASHING.fullmatch(column) else column


def stored_name(column: str) -> str:
    """The inverse of `exported_name`."""
    return column[1:] if _CLASHING.fullmatch(column) else column
