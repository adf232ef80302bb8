"""Recognising a file by its content, so that a moved or copied one is not embedded again."""

from typing import NamedTuple

from hvdb.arrays import Array
from hvdb.filters import OneOf
from hvdb.schema.payload import HASH, StoredPart, from_payload, point_id
from hvdb.storage.base import Repository


class EmbeddedPicture(NamedTuple):
    """What follows from a file's content alone."""

    time: float | None
    sketch: str | None
    vector: Array


def stored_pictures(repository: Repository, hash: str) -> list[EmbeddedPicture] | None:
    """The pictures of one stored file with this content. A placeholder may have thousands of copies."""
    first = next(repository.store.scroll([OneOf(HASH, [hash])], batch=4), None)
    for stored in map(from_payload, first.payloads if first else ()):
        if pictures := _pictures_of_file(repository, stored):
            return pictures
    return None


def _pictures_of_file(repository: Repository, one: StoredPart) -> list[EmbeddedPicture] | None:
    """None if a frame may be missing, or a vector is not the model's."""
    numbers = [one.number] if one.part.time is None else range(one.total)
    found = [
        (from_payload(payload).part, embedding)
        for batch in repository.fetch((point_id(one.key, number) for number in numbers), payload=True)
        for payload, embedding in zip(batch.payloads, batch.embeddings, strict=True)
    ]
    own = [
        (part, vector) for part, vector in found if (part.path, part.hash) == (one.part.path, one.part.hash)
    ]
    if len(found) < len(numbers) or any(part.vector_hash for part, _ in own):
        return None
    pictures = [EmbeddedPicture(part.time, part.sketch, vector) for part, vector in own]
    return sorted(pictures, key=lambda picture: picture.time or 0)
