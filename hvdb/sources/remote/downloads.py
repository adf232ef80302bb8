"""Fetching remote files ahead of their turn, so that the model never waits for the network."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from hvdb.errors import ImageError, InputError, first_line
from hvdb.files import is_url
from hvdb.sources.remote import requests
from hvdb.sources.remote.failures import FAILURES_OF_AN_OUTAGE, Unreachable
from hvdb.sources.remote.reading import LARGEST_PIECE, Download, download
from hvdb.sources.remote.urls import origin_of
from hvdb.sources.volumes import SourceFile


class Downloads:
    """Fetches files for any number of threads. Leaving it as a context drops what was fetched in vain."""

    def __init__(self) -> None:
        self._pools: dict[str, ThreadPoolExecutor] = {}
        self._started: dict[str, Future[Download]] = {}
        self._failures_in_a_row = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)
        for started in self._started.values():
            started.add_done_callback(_discard)

    def start(self, files: Iterable[SourceFile]) -> None:
        """Large files wait for their turn, as many at once could fill the disk."""
        for file in files:
            if is_url(file.path) and file.size <= LARGEST_PIECE and file.path not in self._started:
                origin = origin_of(file.path)
                if origin not in self._pools:
                    self._pools[origin] = ThreadPoolExecutor(requests.requests_at_once(origin))
                self._started[file.path] = self._pools[origin].submit(_download, file)

    def take(self, file: SourceFile) -> Download:
        """Raises ImageError for this one file, or InputError once the server seems to be down."""
        started = self._started.pop(file.path, None)
        try:
            fetched = started.result() if started else _download(file)
        except OSError as error:
            self._failures_in_a_row += isinstance(error, Unreachable)
            if self._failures_in_a_row >= FAILURES_OF_AN_OUTAGE:
                raise InputError(
                    f"{origin_of(file.path)} has stopped answering ({first_line(error)}). "
                    "What was stored is kept, and the same command goes on from there."
                ) from None
            raise ImageError(first_line(error)) from None
        self._failures_in_a_row = 0
        return fetched


def _download(file: SourceFile) -> Download:
    return download(file.path, file.status, file.sidecars)


def _discard(started: Future[Download]) -> None:
    if not started.cancelled() and not started.exception():
        started.result().file.close()
