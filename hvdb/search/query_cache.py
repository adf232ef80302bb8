"""Embedding a query once, when it is searched several times: with and without a notion, or page by page."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, cast

import xxhash

from hvdb.arrays import Array
from hvdb.ports import Encoder, Precision
from hvdb.storage.model import CollectionModel
from hvdb.storage.record import Record

_QUERIES_KEPT = 32


class RememberingModel(CollectionModel):
    """Another model's encoders, with their last single queries in memory."""

    def __init__(self, collection: str, model: CollectionModel) -> None:
        super().__init__(collection, model.chosen, model.device)
        self._model = model
        self._slots = lru_cache(_QUERIES_KEPT)(lambda key: _Slot())

    def encoder(self, record: Record | None, precision: Precision = "fp32") -> Encoder:
        return cast(Encoder, _RememberingEncoder(self._model.encoder(record, precision), self._slots))


class _Slot:
    """A second thread that wants the same embedding waits for the first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows: Array | None = None

    def filled_by(self, embed: Callable[[], Array]) -> Array:
        with self._lock:
            if self._rows is None:
                self._rows = embed()
            return self._rows.copy()


class _RememberingEncoder:
    def __init__(self, encoder: Encoder, slots: Callable[[Hashable], _Slot]) -> None:
        self._encoder, self._slots = encoder, slots

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        slot = self._slot(texts[0]) if len(texts) == 1 else _Slot()
        return slot.filled_by(lambda: self._encoder.embed_texts(texts))

    def embed_images(self, pixels: Array) -> Array:
        slot = self._slot(xxhash.xxh3_128_digest(pixels.tobytes())) if len(pixels) == 1 else _Slot()
        return slot.filled_by(lambda: self._encoder.embed_images(pixels))

    def _slot(self, query: Hashable) -> _Slot:
        return self._slots((self._encoder.info.fingerprint, query))
