"""Requests to one collection of a server, within its limits."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from more_itertools import constrained_batches

from hvdb_qdrant.connection import Server, ServerError
from hvdb_qdrant.settings import Settings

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

    def _read_settings(self) -> Settings:
        settings = self._settings = Settings(self.server(self.client.get_collection, self.name))
        return settings


def batches(items: Iterable[T], most: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Up to `most` items at a time, and fewer where their sizes in bytes would overfill a request."""
    return map(list, constrained_batches(items, REQUEST_BYTES, most, size_of, strict=False))
