"""Recognising a file by its content, so that a moved or copied one is not embedded again."""

from typing import NamedTuple

from hvdb.arrays import Array
from hvdb.filters import OneOf
from hvdb.media.sketch import are_alike
from hvdb.media.squares import squares_of
from hvdb.schema.asset import READER_VERSION, Region
from hvdb.schema.payload import HASH, StoredPart, from_payload, point_id
from hvdb.storage.base import Repository


class EmbeddedPicture(NamedTuple):
    """What follows from a file's content, and from how its sidecars turn it."""

    time: float | None
    region: Region | None
    sketch: str | None
    vector: Array


class Known(NamedTuple):
    pictures: list[EmbeddedPicture]
    is_current: bool  # False if an earlier reader decoded them, so that they may now look different

    def find(self, time: float | None, region: Region | None, sketch: str | None) -> EmbeddedPicture | None:
        """The stored picture that looks as this one does."""
        there = (each for each in self.pictures if (each.time, each.region) == (time, region))
        return next((each for each in there if are_alike(each.sketch, sketch)), None)


def stored_pictures(repository: Repository, hash: str, turn: int) -> Known | None:
    """The pictures of one stored file with this content. A placeholder may have thousands of copies."""
    first = next(repository.store.scroll([OneOf(HASH, [hash])], batch=4), None)
    for stored in map(from_payload, first.payloads if first else ()):
        if stored.part.turn == turn and (pictures := _pictures_of_file(repository, stored)):
            return Known(pictures, stored.part.reader_version >= READER_VERSION)
    return None


def _pictures_of_file(repository: Repository, one: StoredPart) -> list[EmbeddedPicture] | None:
    """None if a frame or a square may be missing, or a vector is not the model's."""
    is_single = one.part.time is None and not squares_of(one.part.width or 0, one.part.height or 0)
    numbers = [one.number] if is_single else range(one.total)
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
    own.sort(key=lambda each: each[0].order_in_file)
    return [EmbeddedPicture(part.time, part.region, part.sketch, vector) for part, vector in own]
