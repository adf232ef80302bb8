"""Which of a collection's columns hvdb fills with tags."""

from collections.abc import Iterable

from hvdb.errors import ConflictError, Remedy
from hvdb.ports import Store
from hvdb.schema.document import from_json
from hvdb.schema.tags import FORMAT, TAGS, TagColumn, TagColumns


def tag_columns(store: Store) -> dict[str, TagColumn]:
    data = store.read_document(TAGS)
    stored = from_json(data, TagColumns, "This collection's list of tag columns", FORMAT) if data else None
    return {column.name: column for column in stored.columns} if stored else {}


def filled_names(store: Store) -> set[str]:
    """The columns that are hvdb's to write: the tags and their confidences."""
    return {name for column in tag_columns(store).values() for name in (column.name, column.confidence_name)}


def require_not_filled(store: Store, names: Iterable[str]) -> None:
    """A catalogue's column must not mix with tags."""
    for column in tag_columns(store).values():
        if clash := {column.name, column.confidence_name}.intersection(names):
            raise ConflictError(
                f"The catalogue has a column {min(clash)!r}, which hvdb fills with tags here.",
                Remedy("Rename it, or first run {}.", "`hvdb tag --remove`", "remove_tags()"),
            )
