"""Requests to one collection of a server, within its limits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from more_itertools import chunked, constrained_batches
from qdrant_client import models

from hvdb.filters import Filter
from hvdb.ports import PointId
from hvdb_qdrant.server.connection import Server, ServerError
from hvdb_qdrant.server.settings import Settings

T = TypeVar("T")

REQUEST_BYTES = 24_000_000  # REST takes 32 MB
NUMBER_BYTES = 24  # the longest that JSON spells one, with its comma


class ServerCollection:
    def __init__(self, server: Server, name: str) -> None:
        self.server, self.client, self.name = server, server.client, name
        self._settings: Settings | None = None

    @property
    def settings(self) -> Settings:
        """As last seen, which saves most requests a round trip. A refusal has them read again."""
        return self._settings or self._read_settings()

    def look(self) -> Settings | None:
        """The settings as they are now, or None if there is no such collection."""
        try:
            return self._read_settings()
        except ServerError as error:
            self._settings = None
            if error.status != 404:
                raise
        return None

    def exists(self) -> bool:
        return bool(self._settings or self.look())

    def create_if_missing(self, **settings: Any) -> None:
        if not self.look():
            try:
                self.server(self.client.create_collection, self.name, timeout=self.server.timeout, **settings)
            except ServerError:
                if not self.look():  # or another machine was quicker
                    raise

    def drop(self) -> None:
        self._settings = None
        self.server(self.client.delete_collection, self.name, timeout=self.server.timeout)

    def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Call a method of the client on this collection. The server gives up when the client does."""
        timeout = self.settings.limit("max_timeout", self.server.timeout)
        try:
            return self.server(method, self.name, *arguments, timeout=timeout, **options)
        except ServerError:
            self._settings = None
            raise

    def retrieve(
        self, ids: Sequence[PointId], vectors: Sequence[str], *, payload: bool
    ) -> list[models.Record]:
        records = []
        for batch in chunked(ids, 1024):
            records += self.call(self.client.retrieve, batch, payload, list(vectors) or False)
        return records

    def scroll(
        self,
        where: Filter,
        vectors: Sequence[str],
        *,
        payload: bool,
        batch: int,
        start: PointId | None = None,
    ) -> Iterator[list[models.Record]]:
        offset: Any = start
        native = self.settings.filter(where)
        while True:
            records, offset = self.call(
                self.client.scroll,
                native,
                limit=self.settings.limit("max_query_limit", batch),
                offset=offset,
                with_payload=payload,
                with_vectors=list(vectors) or False,
            )
            if records:
                yield records
            if offset is None:
                return

    def _read_settings(self) -> Settings:
        settings = self._settings = Settings(self.server(self.client.get_collection, self.name))
        return settings


def batches(items: Iterable[T], most: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Up to `most` items at a time, and fewer where their sizes in bytes would overfill a request."""
    return map(list, constrained_batches(items, REQUEST_BYTES, most, size_of, strict=False))
