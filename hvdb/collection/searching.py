"""Searching and browsing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace as replaced
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO, Unpack

from hvdb.collection.handle import Handle
from hvdb.files import StrPath
from hvdb.ports import Payload
from hvdb.schema.hit import Hit, Hits
from hvdb.search import flow
from hvdb.search.fields import Value, columns_of
from hvdb.search.query_cache import RememberingModel
from hvdb.search.request import Id, Query, SearchOptions, SearchRequest, one_query
from hvdb.where import Where, make_filter

if TYPE_CHECKING:
    from hvdb.arrays import Array
    from hvdb.browse.facets import Facet


class Searching(Handle):
    def search(
        self,
        query: Query | SearchRequest | None = None,
        *,
        text: str | None = None,
        id: str | int | None = None,
        **options: Unpack[SearchOptions],
    ) -> Hits:
        """Find the assets nearest to an image, a vector, a text or a stored asset.

        Args:
            query: An image (a path, its bytes or a PIL image), a vector, or a whole `SearchRequest`.
            text: A description, in place of `query`.
            id: A stored asset's key, in place of `query`.
            **options: Any other field of `SearchRequest`, such as `k`, `notion` and `where`.

        Returns:
            Each asset once, by its best part, nearest first. The query's own asset is left out.
            For a text, the list also says how many assets truly match.

        Raises:
            NotFoundError: A file, key, notion or field does not exist.
            InputError: There is no query or more than one, or an option cannot be used.
        """
        request = query if isinstance(query, SearchRequest) else SearchRequest(query)
        request = replaced(request, query=one_query(request.query, text, id), **options)
        return flow.search(self._database.to_read(), self._query_model, request)

    @cached_property
    def _query_model(self) -> RememberingModel:
        return RememberingModel(self._database.name, self._model)

    def search_many(
        self,
        queries: Iterable[Query],
        request: SearchRequest | None = None,
        *,
        on_unknown: Callable[[Id], object] | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Hits]:
        """Answer many queries alike, in shared round trips.

        Args:
            queries: Images and vectors, with texts wrapped in `Text` and keys in `Id`.
            request: How to answer them. Its own query is not used.
            on_unknown: Is given each `Id` that no asset has, which then gets no hits. Without it, such a key
                raises `NotFoundError`.
            **options: Fields of `SearchRequest`.

        Returns:
            The hits of each query, as `search` gives them.

        Raises:
            InputError: As for `search`.
        """
        request = replaced(request or SearchRequest(), **options)
        return flow.search_many(self._database.to_read(), self._model, request, list(queries), on_unknown)

    def get(self, key: str | int, *, part: int = 0) -> Hit:
        """Look up one asset.

        Args:
            key: Its id from a catalogue, or else its path.
            part: Which of its pictures, from 0.

        Returns:
            The asset by that part, with a score of 0.

        Raises:
            NotFoundError: There is no such asset or part.
        """
        return self._database.to_read().get_part(key, part)

    def vector(self, key: str | int, *, part: int = 0) -> Array:
        """Read a stored embedding, which can serve as a query.

        Args:
            key: The asset's id from a catalogue, or else its path.
            part: Which of its pictures, from 0.

        Returns:
            The model's embedding of that picture.

        Raises:
            NotFoundError: There is no such asset or part.
        """
        from hvdb.browse.pages import part_vector

        return part_vector(self._database.to_read(), key, part)

    def parts(self, key: str | int) -> list[Hit]:
        """List an asset's pictures: a product's photos, or a video's frames.

        Args:
            key: Its id from a catalogue, or else its path.

        Returns:
            A hit for each part, in order.

        Raises:
            NotFoundError: No asset has this key.
        """
        return self._database.to_read().parts_of(key)

    def browse(
        self, *, where: Where = None, limit: int = 100, cursor: str | None = None, newest_first: bool = False
    ) -> tuple[list[Hit], str | None]:
        """Page through the assets, in a stable order.

        Args:
            where: A filter such as "year>=2012", a store's own filter, or a list of them.
            limit: The most assets on the page.
            cursor: What the call for the page before returned.
            newest_first: Whether to go by the date that hvdb read from each file. Undated assets come last.

        Returns:
            The page, and the cursor of the next one, or None after the last.

        Raises:
            InputError: The filter, the limit or the cursor cannot be used.
        """
        from hvdb.browse.pages import browse

        return browse(self._database.to_read(), where, limit, cursor, newest_first=newest_first)

    def count(self, *, where: Where = None) -> int:
        """Count the assets that pass a filter.

        Args:
            where: A filter such as "year>=2012", a store's own filter, or a list of them.

        Returns:
            How many assets have a part that passes.

        Raises:
            InputError: The filter cannot be used.
        """
        from hvdb.browse.listing import count_assets

        repository = self._database.to_read()
        return count_assets(repository, make_filter(repository, where))

    def assets(self, *, where: Where = None, sort: str | None = None) -> Iterator[Hit]:
        """List the assets that pass a filter.

        Args:
            where: A filter such as "year>=2012", a store's own filter, or a list of them.
            sort: A column to order them by, or "-column" for the largest first. Blanks come last, and
                equal values go by key. By default all go by key.

        Returns:
            Each asset once, by its first part that passes, with a score of 0.

        Raises:
            InputError: The filter cannot be used, or a field does not exist.
        """
        from hvdb.browse.listing import list_assets

        repository = self._database.to_read()
        return list_assets(repository, make_filter(repository, where), sort)

    def values(self, column: str, *, where: Where = None) -> dict[Value | None, int]:
        """Count the assets that have each value of a column.

        Args:
            column: A column, or a field such as "camera". Each item of a list counts, and a time by its day.
            where: The assets to count.

        Returns:
            Each value with its count, the commonest first. Blanks come last, under None.

        Raises:
            InputError: The filter cannot be used, or the column does not exist.
        """
        from hvdb.browse.listing import count_values

        repository = self._database.to_read()
        return count_values(repository, column, make_filter(repository, where))

    def facet_fields(self) -> list[str]:
        """List the fields that are worth picking a filter from.

        Returns:
            Those of place, person, taken, rating, kind, keyword and camera with values, then your columns.
        """
        from hvdb.browse.facets import facet_fields

        return facet_fields(self._database.to_read())

    def facet(self, field: str, *, where: Where = None, containing: str = "", limit: int = 50) -> Facet:
        """Offer a field's values as filters. Unlike `values`, it joins spellings, and counts dates by year.

        Args:
            field: A column, or a field such as "place".
            where: The assets to count.
            containing: Only the values with this in them, whatever its case and accents.
            limit: The most values to give.

        Returns:
            The values, each with the number of assets that have it.

        Raises:
            InputError: The filter or the limit cannot be used, or the field does not exist.
        """
        from hvdb.browse.facets import facet

        repository = self._database.to_read()
        return facet(repository, field, make_filter(repository, where), containing, limit)

    def columns(self, hits: Sequence[Hit], names: Sequence[str]) -> list[Payload]:
        """Read columns of hits by the names that filters use, such as "color", "taken" or "folder".

        Args:
            hits: From this collection.
            names: The columns and fields.

        Returns:
            For each hit, its value under each of the names. A blank is None.

        Raises:
            NotFoundError: A column does not exist.
        """
        return columns_of(self._database.to_read(), hits, names)

    def write_hits(self, hits: Sequence[Hit], out: StrPath) -> int:
        """Write hits to a table: their ids, paths, scores, prompts and times, and each column with a value.

        Args:
            hits: From this collection.
            out: A .csv, .jsonl or .parquet file. An earlier table of hits is replaced.

        Returns:
            The number of rows.

        Raises:
            InputError: The file exists and holds something else.
        """
        from hvdb.browse.hit_table import write_hits

        return write_hits(self._database.to_read(), hits, out)

    def open_file(self, hit: Hit) -> BinaryIO:
        """Open a hit's own file, to read its bytes.

        Args:
            hit: From this collection.

        Returns:
            The open file, which you close.

        Raises:
            ImageError: It has no file, or the file cannot be read.
        """
        from hvdb.browse.originals import path_of
        from hvdb.media.opening import open_source

        return open_source(path_of(hit))

    def missing_folders(self) -> dict[str, str]:
        """Find the ingested folders that are out of reach, as on a drive that is unplugged.

        Returns:
            Each such folder, with "missing", "empty" or "unreadable".
        """
        from hvdb.browse.originals import missing_folders

        return missing_folders(self._database.to_read())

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
        from hvdb.browse.pages import part_thumbnail

        return part_thumbnail(self._database.to_read(), key, size, part)
