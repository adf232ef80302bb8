"""Which of a collection's columns hvdb fills with tags."""

from collections.abc import Iterable

import msgspec

from hvdb.errors import ConflictError, Remedy
from hvdb.ports import Store
from hvdb.schema.document import from_json, to_json

FORMAT = 1
TAGS = "tags"  # the document's name


class TagColumn(msgspec.Struct, frozen=True):
    name: str
    notion: str
    min_confidence: float = 0.0
    filled_by: str = ""  # a hash of the notion that made every stored tag, or "" until all are made
    where: tuple[str, ...] = ()  # the other assets stay blank

    @property
    def confidence_name(self) -> str:
        """The column beside it. Every asset that has been looked at has a value there."""
        return f"{self.name}_confidence"


class TagColumns(msgspec.Struct, frozen=True):
    columns: tuple[TagColumn, ...] = ()
    format: int = FORMAT


def tag_columns(store: Store) -> dict[str, TagColumn]:
    data = store.read_document(TAGS)
    stored = from_json(data, TagColumns, "This collection's list of tag columns", FORMAT) if data else None
    return {column.name: column for column in stored.columns} if stored else {}


def write_tag_columns(store: Store, columns: Iterable[TagColumn]) -> None:
    store.write_document(TAGS, to_json(TagColumns(tuple(columns))))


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
