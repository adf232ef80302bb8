"""The kinds of the user's columns."""

from hvdb.ports import FieldKind


def common_kind(stored: FieldKind | None, new: FieldKind) -> FieldKind:
    """The kind that holds the values of both."""
    if stored in (None, new):
        return new
    return "float" if {stored, new} == {"integer", "float"} else "text"
