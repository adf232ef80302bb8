"""Hits as a table, with their columns."""

from collections.abc import Sequence

from hvdb.catalogue.writing import Heading, write_table
from hvdb.files import StrPath
from hvdb.schema.hit import Hit
from hvdb.schema.payload import FOLDERS, HASH, OWN, PATH
from hvdb.search.fields import Field
from hvdb.storage.base import Repository

_LEADING = (
    Heading("id"),
    Heading("path"),
    Heading("score", "float"),
    Heading("prompt"),
    Heading("time", "float"),
)


def write_hits(repository: Repository, hits: Sequence[Hit], out: StrPath) -> int:
    """The user's columns come before hvdb's fields. One that all the hits leave blank is left out."""
    known = repository.fields_with(hit.payload for hit in hits)
    fields = [Field(repository, name, *each) for name, each in known.items()]
    fields = [field for field in fields if field.is_stored and field.path not in (PATH, FOLDERS, HASH)]
    headings = list(_LEADING)
    rows: list[list[object]] = [
        [_spelled_out(hit.id), _spelled_out(hit.path), hit.score or None, hit.prompt, hit.time]
        for hit in hits
    ]
    for field in sorted(fields, key=lambda field: field.path[0] == OWN):
        cells = [field.shown(hit) for hit in hits]
        if any(cell is not None for cell in cells):
            name = field.name
            while any(name == heading.name for heading in headings):
                name = f"_{name}"
            headings.append(Heading(name, field.kind, any(isinstance(cell, list) for cell in cells)))
            for row, cell in zip(rows, cells, strict=True):
                row.append(_spelled_out(cell) if isinstance(cell, str) else cell)
    return write_table(out, headings, rows, omitted=[field.name for field in fields])


def _spelled_out(name: object) -> str | None:
    """A table is UTF-8, and a file's name need not be."""
    if name is None:
        return None
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
