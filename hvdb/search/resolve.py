"""From queries to embeddings. Each kind of query is handled in one batch."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import InputError, NotFoundError
from hvdb.files import absolute, is_url
from hvdb.media import MAX_PIXELS, content_hash, decode
from hvdb.notions.space import Space
from hvdb.parallel import in_parallel
from hvdb.ports import PointId
from hvdb.progress import log
from hvdb.search.images import naming_the_image, query_source, read_crop
from hvdb.search.negation import Split, split_text
from hvdb.search.request import Box, Id, Query, Text, names_a_file
from hvdb.storage.base import Repository, is_same_file
from hvdb.storage.model import CollectionModel

if TYPE_CHECKING:
    from PIL.Image import Image

_TEXTS_ONE_BY_ONE = 4
_LIKE_A_KEY = re.compile(r"\S*\d\S*")
_URLS_AT_ONCE = 4  # each one's content is held in memory


@dataclass
class Resolved:
    embedding: Array | None = None
    own_assets: set[PointId] = field(default_factory=set)  # the query itself, which its results leave out
    hash: str | None = None
    path: str | None = None
    stored_as: PointId | None = None  # the point with the query's own row
    text: str | None = None
    wanted: str = ""  # the text without what it negates. That is what is embedded.
    unwanted: Sequence[Array] = ()

    @property
    def is_text(self) -> bool:
        return self.text is not None

    def point_in(self, space: Space) -> Array:
        assert self.embedding is not None
        return space.embed(self.embedding, text=self.is_text)


@dataclass(frozen=True)
class Resolver:
    repository: Repository
    model: CollectionModel
    max_pixels: int = MAX_PIXELS
    crop: Box | None = None
    on_unknown: Callable[[Id], object] | None = None  # with it, an unknown key is left without an embedding
    splits_texts: bool = False

    def resolve(self, queries: Sequence[Query]) -> list[Resolved]:
        results = [Resolved() for _ in queries]
        texts, keys = [], []
        images: list[tuple[str | bytes | Image, Resolved]] = []
        for query, result in zip(queries, results, strict=True):
            if isinstance(query, Text):
                texts.append((query.text, result))
            elif isinstance(query, Id):
                keys.append((query, result))
            elif isinstance(query, str | os.PathLike):
                result.path = absolute(query)
                images.append((result.path if is_url(result.path) else query_source(query), result))
            elif isinstance(query, np.ndarray | Sequence) and not isinstance(query, bytes):
                result.embedding = self._checked_vector(query)
            else:
                images.append((query, result))
        if self.crop and len(keys) + len(images) < len(queries):
            raise InputError("A crop needs a picture, and a text or a vector has none.")
        if keys:
            self._from_keys(keys)
        if texts:
            self._from_texts(texts)
        if local := [(source, result) for source, result in images if not is_url(source)]:
            self._from_images(local)
        for remote in chunked((result for source, result in images if is_url(source)), _URLS_AT_ONCE):
            contents = in_parallel(query_source, (str(result.path) for result in remote), _URLS_AT_ONCE)
            self._from_images(list(zip(contents, remote, strict=True)))
        return results

    def term(self, typed: Query | int) -> Query:
        """Of `like` and `unlike`, a string is a picture's file, else a stored asset's key, else a text."""
        if isinstance(typed, int):
            return Id(typed)
        if not isinstance(typed, str) or os.path.isfile(typed):
            return typed
        if self.repository.stored_ids(typed):
            return Id(typed)
        if names_a_file(typed):
            return typed
        if _LIKE_A_KEY.fullmatch(typed):
            log.warning("No asset has the id %r, so it is taken as a text.", typed)
        return Text(typed)

    def _checked_vector(self, query: object) -> Array:
        vector, dim = np.asarray(query, np.float32), self.repository.record.dim
        if vector.shape != (dim,) or not np.isfinite(vector).all() or not vector.any():
            raise InputError(
                f"A query vector is {dim} finite numbers, not all zero. This has shape {vector.shape}."
            )
        return self.repository.geometry.normalise(vector)

    def _from_texts(self, texts: list[tuple[str, Resolved]]) -> None:
        if not all(text.strip() for text, _ in texts):
            raise InputError("The text to search for is empty.")
        splits = [split_text(text) if self.splits_texts else Split(text, []) for text, _ in texts]
        pieces = [piece for wanted, unwanted in splits for piece in (wanted, *unwanted)]
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.repository.store.vectors)  # opens the store meanwhile; a failure will come again
            embed = self.model.encoder(self.repository.record).embed_texts
            # A text by itself is remembered in memory, and leaves no trace on the disk.
            batches = chunked(pieces, 1 if len(pieces) <= _TEXTS_ONE_BY_ONE else len(pieces))
            embedded = iter([row for batch in batches for row in embed(batch)])
        for (text, result), (wanted, unwanted) in zip(texts, splits, strict=True):
            result.text, result.wanted = text, wanted
            if unwanted:
                log.info("Searching for %r, without %s.", wanted, " and without ".join(map(repr, unwanted)))
            result.embedding, *result.unwanted = islice(embedded, 1 + len(unwanted))

    def _from_keys(self, keys: list[tuple[Id, Resolved]]) -> None:
        repository = self.repository
        candidates = [self._ids_for(query) for query, _ in keys]
        stored = {
            id: (payload, embedding)
            for batch in repository.fetch({id for ids in candidates for id in ids}, payload=True)
            for id, payload, embedding in zip(*batch, strict=True)
        }
        for (query, result), ids in zip(keys, candidates, strict=True):
            key, id = query.key, next((id for id in ids if id in stored), None)
            if id is None and self.on_unknown:
                self.on_unknown(query)
                continue
            if id is None:
                raise NotFoundError(
                    f"No asset has the id {key!r}. An id is a file's path, or its value in the id column."
                )
            payload, result.embedding = stored[id]
            result.own_assets = {repository.asset_of(id)}
            result.hash, result.stored_as = repository.content_hash(payload), id
            if self.crop:
                hit = repository.to_hit(id, payload)
                if not hit.path:
                    raise InputError(f"{key!r} has no file to crop.")
                self._from_crop(hit.path, self.crop, result, hit.time)

    def _ids_for(self, query: Id) -> list[PointId]:
        try:
            if query.part:
                return [self.repository.id_of_part(query.key, query.part)]
            return self.repository.ids_for(query.key)
        except NotFoundError:  # there is no such part, or the key does not even have the form of an id
            if self.on_unknown:
                return []
            raise

    def _from_crop(
        self, source: str | bytes | Image, box: Box, result: Resolved, time: float | None = None
    ) -> None:
        encoder = self.model.query_encoder(self.repository.record)
        image = read_crop(source, box, encoder.side, self.max_pixels, time)
        result.embedding = encoder.embed_images(encoder.prepare(image)[None])[0]
        result.hash = None  # a copy of the file is no copy of the crop

    def _from_images(self, images: list[tuple[str | bytes | Image, Resolved]]) -> None:
        """An image that is already stored needs no model."""
        for source, result in images:
            if isinstance(source, str | bytes):
                with naming_the_image(source):
                    result.hash = content_hash(source)
        for files in chunked((result for _, result in images if result.hash), 128):
            self._recognise(files)
        if self.crop:
            for source, result in images:
                self._from_crop(source, self.crop, result)
        unknown = [(source, result) for source, result in images if result.embedding is None]
        for batch in chunked(unknown, 16):
            encoder = self.model.query_encoder(self.repository.record)
            decoded = (self._decoded(source, result, encoder.side) for source, result in batch)
            embeddings = encoder.embed_images(np.stack([encoder.prepare(image) for image in decoded]))
            for (_, result), embedding in zip(batch, embeddings, strict=True):
                result.embedding = embedding

    def _decoded(self, source: str | bytes | Image, result: Resolved, side: int) -> Image:
        with naming_the_image(result.path):
            return decode(source, side, self.max_pixels).image

    def _recognise(self, files: list[Resolved]) -> None:
        by_hash, by_path = defaultdict(list), defaultdict(list)
        for file in files:
            by_hash[str(file.hash)].append(file)
            if file.path:
                by_path[file.path].append(file)
        for stored in self.repository.find_files(by_hash, by_path):
            twins = by_hash.get(stored.hash or "", [])
            for file in twins:
                if file.embedding is None:
                    file.embedding, file.stored_as = stored.embedding, stored.id
            for file in twins + by_path.get(stored.path or "", []):
                if is_same_file(file.path, stored.path):
                    if not file.own_assets:
                        file.stored_as = stored.id
                    file.own_assets.add(self.repository.asset_of(stored.id))
