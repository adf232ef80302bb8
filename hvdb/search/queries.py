"""What can be searched for, and how each becomes an embedding."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from hvdb.arrays import Array, batched, unit
from hvdb.errors import ImageError, InputError, NotFoundError
from hvdb.files import StrPath, absolute, require_file
from hvdb.filters import AnyOf, OneOf
from hvdb.media import MAX_PIXELS, content_hash, decode
from hvdb.notions.space import Space, split_weight
from hvdb.ports import PointId
from hvdb.repository.backend import Backend, describe, embeddings, ids_of
from hvdb.schema.extensions import SUFFIXES
from hvdb.schema.payload import HASH, PATH, own_fields
from hvdb.schema.record import Record
from hvdb.text import storable

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Id:
    """A stored point, by its key."""

    key: str | int


# A plain string is the path of an image, and bytes are the content of one.
Query: TypeAlias = "Text | Id | str | os.PathLike[str] | bytes | Image | Array | Sequence[float]"
Term: TypeAlias = "Query | tuple[Query, float]"


@dataclass
class Resolved:
    embedding: Array | None = None
    is_text: bool = False
    own_ids: set[PointId] = field(default_factory=set)  # the query itself, which is left out of its results
    hash: str | None = None
    path: str | None = None

    def point_in(self, space: Space) -> Array:
        assert self.embedding is not None
        return space.embed(self.embedding, text=self.is_text)


def weighted_term(term: Term) -> tuple[Query, float]:
    """For `like` and `unlike`, where a string is a file if it looks like one, and may end in :WEIGHT."""
    if isinstance(term, tuple) and len(term) == 2 and not isinstance(term[0], int | float):
        query, weight = term
    else:
        query, weight = split_weight(term) if isinstance(term, str) else (term, 1.0)
    if not 0 <= weight < np.inf:
        raise InputError(f"A weight must be 0 or more, not {weight}.")
    if (
        isinstance(query, str)
        and not os.path.isfile(query)
        and query.rpartition(".")[2].lower() not in SUFFIXES
    ):
        return Text(query), weight
    return query, weight


def resolve(
    backend: Backend, record: Record, queries: Sequence[Query], max_pixels: int = MAX_PIXELS
) -> list[Resolved]:
    """Each kind of query is handled in one batch. An image that is already stored needs no model."""
    results = [Resolved() for _ in queries]
    texts, keys = [], []
    images: list[tuple[str | bytes | Image, Resolved]] = []
    for query, result in zip(queries, results, strict=True):
        if isinstance(query, Text):
            texts.append((query.text, result))
        elif isinstance(query, Id):
            keys.append((query.key, result))
        elif isinstance(query, str | os.PathLike):
            result.path = absolute(require_file(query))
            images.append((result.path, result))
        elif isinstance(query, np.ndarray | Sequence) and not isinstance(query, bytes):
            result.embedding = _checked_vector(query, record)
        else:
            images.append((query, result))
    if keys:
        _from_keys(backend, record, keys)
    if texts:
        _from_texts(backend, record, texts)
    if images:
        _from_images(backend, record, images, max_pixels)
    return results


def _checked_vector(query: object, record: Record) -> Array:
    vector = np.asarray(query, np.float32)
    if vector.shape != (record.dim,) or not np.isfinite(vector).all() or not vector.any():
        raise InputError(
            f"A query vector is {record.dim} finite numbers, not all zero. This has shape {vector.shape}."
        )
    return vector if record.curvature else unit(vector)


def _from_texts(backend: Backend, record: Record, texts: list[tuple[str, Resolved]]) -> None:
    if not all(text.strip() for text, _ in texts):
        raise InputError("The text to search for is empty.")
    embedded = backend.encoder(record).embed_texts([text for text, _ in texts])
    for (_, result), embedding in zip(texts, embedded, strict=True):
        result.embedding, result.is_text = embedding, True


def _from_keys(backend: Backend, record: Record, keys: list[tuple[str | int, Resolved]]) -> None:
    # A key that is a path may be typed from the current folder.
    spellings = [ids_of(record, [key] if record.adoption else [key, absolute(str(key))]) for key, _ in keys]
    points = backend.store.retrieve(list({id for ids in spellings for id in ids}), vectors=[record.vector])
    rows = {id: row for row, id in enumerate(points.ids)}
    for (key, result), ids in zip(keys, spellings, strict=True):
        if (id := next((id for id in ids if id in rows), None)) is None:
            raise NotFoundError(
                f"No point has the id {key!r}. An id is a file's path, or its value in the id column."
            )
        result.embedding = embeddings(record, points.vectors[record.vector][rows[id]])
        result.own_ids, result.hash = {id}, own_fields(points.payloads[rows[id]]).get("hash")


def read_query_image(source: StrPath | bytes | Image, side: int, max_pixels: int = MAX_PIXELS) -> Image:
    with _naming(source):
        return decode(
            require_file(source) if isinstance(source, str | os.PathLike) else source, side, max_pixels
        ).image


@contextmanager
def _naming(source: object) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        name = source if isinstance(source, str | os.PathLike) else "the image"
        raise ImageError(f"Cannot read {name}: {error}") from error


def _from_images(
    backend: Backend, record: Record, images: list[tuple[str | bytes | Image, Resolved]], max_pixels: int
) -> None:
    if not record.adoption:
        for source, result in images:
            with _naming(source):
                result.hash = content_hash(source) if isinstance(source, str | bytes) else None
        _recognise(backend, record, [result for _, result in images if result.hash])
    for batch in batched(((source, result) for source, result in images if result.embedding is None), 16):
        encoder = backend.encoder(record)
        pixels = [encoder.prepare(read_query_image(source, encoder.side, max_pixels)) for source, _ in batch]
        for (_, result), embedding in zip(batch, encoder.embed_images(np.stack(pixels)), strict=True):
            result.embedding = embedding


def _recognise(backend: Backend, record: Record, files: list[Resolved]) -> None:
    for batch in batched(files, 128):
        stored = [OneOf(HASH, [each.hash for each in batch if each.hash])]
        stored += (
            [OneOf(PATH, paths)] if (paths := [storable(each.path) for each in batch if each.path]) else []
        )
        for ids, payloads, vectors in backend.stream(record, [AnyOf(stored)], payload=True):
            for id, payload, vector in zip(ids, payloads, vectors, strict=True):
                own = own_fields(payload)
                for result in batch:
                    is_twin = own.get("hash") == result.hash
                    if is_twin:
                        result.embedding = vector
                    if is_twin or own.get("path") == result.path:
                        result.own_ids |= (
                            {id} if is_same_file(result.path, describe(record, id, payload)[1]) else set()
                        )


def is_same_file(query: str | None, stored: str | None) -> bool:
    return bool(
        query and stored and "\0" not in stored and os.path.realpath(query) == os.path.realpath(stored)
    )
