"""Searching and browsing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace as replaced
from typing import TYPE_CHECKING, Unpack

from hvdb.collection.handle import Handle
from hvdb.repository.where import Where
from hvdb.schema.hit import Hit
from hvdb.search import browse, flow
from hvdb.search.request import Query, SearchOptions, SearchRequest, one_query

if TYPE_CHECKING:
    pass


class Searching(Handle):
    def search(
        self,
        query: Query | SearchRequest | None = None,
        *,
        text: str | None = None,
        id: str | int | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Hit]:
        """Find the assets nearest to an image, a vector, a text or a stored asset.

        Args:
            query: An image (a path, its bytes or a PIL image), a vector, or a whole `SearchRequest`.
            text: A description, in place of `query`.
            id: A stored asset's key, in place of `query`.
            **options: Any other field of `SearchRequest`, such as `k`, `notion` and `where`.

        Returns:
            Each asset once, by its best part, nearest first. The query's own asset is left out.

        Raises:
            NotFoundError: A file, key, notion or field does not exist.
            InputError: There is no query or more than one, or an option cannot be used.
        """
        request = query if isinstance(query, SearchRequest) else SearchRequest(query)
        request = replaced(request, query=one_query(request.query, text, id), **options)
        return flow.search(self._opener.to_read(), self._model, request)

    def search_many(
        self,
        queries: Iterable[Query],
        request: SearchRequest | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[list[Hit]]:
        """Answer many queries alike, in shared round trips.

        Args:
            queries: Images and vectors, with texts wrapped in `Text` and keys in `Id`.
            request: How to answer them. Its own query is not used.
            **options: Fields of `SearchRequest`.

        Returns:
            The hits of each query, as `search` gives them.

        Raises:
            InputError: As for `search`.
        """
        request = replaced(request or SearchRequest(), **options)
        return flow.search_many(self._opener.to_read(), self._model, request, list(queries))

    def get(self, key: str | int) -> Hit:
        """Look up one asset.

        Args:
            key: Its id from a catalogue, or else its path.

        Returns:
            The asset by its first part, with a score of 0.

        Raises:
            NotFoundError: No asset has this key.
        """
        return self._opener.to_read().get(key)

    def parts(self, key: str | int) -> list[Hit]:
        """List an asset's pictures: a product's photos, or a video's frames.

        Args:
            key: Its id from a catalogue, or else its path.

        Returns:
            A hit for each part, in order.

        Raises:
            NotFoundError: No asset has this key.
        """
        return self._opener.to_read().parts_of(key)

    def browse(
        self, *, where: Where = None, limit: int = 100, cursor: str | None = None
    ) -> tuple[list[Hit], str | None]:
        """Page through the assets, in a stable order.

        Args:
            where: A filter such as "year>=2012", a store's own filter, or a list of them.
            limit: The most assets on the page.
            cursor: What the call for the page before returned.

        Returns:
            The page, and the cursor of the next one, or None after the last.

        Raises:
            InputError: The filter, the limit or the cursor cannot be used.
        """
        return browse.browse(self._opener.to_read(), where, limit, cursor)

    def thumbnail(self, key: str | int, size: int = 320, *, part: int = 0) -> bytes:
        """Make a small JPEG of an asset.

        Args:
            key: Its id from a catalogue, or else its path.
            size: The longest side, in pixels.
            part: Which of its pictures, from 0.

        Returns:
            The JPEG's bytes.

        Raises:
            NotFoundError: There is no such asset or part.
            ImageError: It has no file, or the file cannot be read.
        """
        return browse.part_thumbnail(self._opener.to_read(), key, size, part)
