"""Strings to embeddings: in batches, and from the cache where it has them."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import xxhash
from more_itertools import chunked

from hvdb import progress
from hvdb.arrays import Array
from hvdb.ports import Device
from hvdb_onnx.bundle import SENTENCE_PIECES, TEXT_GRAPH, TOKENIZER, Manifest
from hvdb_onnx.cuda import device_for, on_best_processor
from hvdb_onnx.session import Session
from hvdb_onnx.text import TextReader

_BATCH = 16


class TextEncoder:
    """The text side of a bundle. Its graph is loaded when a text first needs it.

    Args:
        manifest: The bundle's. It has text rules.
        sound_bundle: Gives the bundle's folder, once the files that it is given the names of are sound.
        device: Where to run.
    """

    def __init__(self, manifest: Manifest, sound_bundle: Callable[..., Path], device: Device) -> None:
        assert manifest.text
        self._manifest, self._sound_bundle, self._device = manifest, sound_bundle, device
        self._reader = TextReader(sound_bundle(TOKENIZER, SENTENCE_PIECES), manifest.text)
        self._sessions: dict[Device, Session] = {}
        self._loading = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Array:
        """A row for each text."""
        rows = [self._reader.token_ids(text) for text in texts]
        if len(rows) == 1:  # a query, of which no trace is kept
            return self._run(rows, device_for(1, self._device))
        from hvdb_onnx.prompt_cache import PromptCache

        keys = [xxhash.xxh3_128_digest(repr(row).encode()) for row in rows]
        cache = PromptCache(self._manifest.fingerprint, self._manifest.dim)
        found = cache.find(keys)
        missing = {key: row for key, row in zip(keys, rows, strict=True) if key not in found}
        shortest_first = sorted(missing, key=lambda key: len(missing[key]))  # for less padding
        device = device_for(len(missing), self._device)
        is_long = len(missing) > _BATCH
        with progress.task("Embedding texts", len(missing)) if is_long else nullcontext() as advance:
            for batch in chunked(shortest_first, _BATCH):
                embedded = dict(zip(batch, self._run([missing[key] for key in batch], device), strict=True))
                cache.add(embedded)
                found.update(embedded)
                if advance:
                    advance(len(batch))
        return np.array([found[key] for key in keys], np.float32).reshape(len(keys), self._manifest.dim)

    def _run(self, rows: list[list[int]], device: Device) -> Array:
        with self._loading:
            if device not in self._sessions:
                graph, trial = self._sound_bundle(TEXT_GRAPH) / TEXT_GRAPH, self._reader.pad(rows[:1])
                self._sessions[device] = on_best_processor(device, lambda each: Session(graph, each, trial))
        return self._sessions[device].run(**self._reader.pad(rows))
