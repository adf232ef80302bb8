"""Pixels to embeddings: on which processor, and in which precision."""

import threading
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

from more_itertools import seekable

from hvdb.arrays import Array
from hvdb.errors import ModelError, Remedy, first_line
from hvdb.ports import Device, Precision, Runtime
from hvdb.progress import log
from hvdb_onnx.bundle import IMAGE_GRAPH, Manifest
from hvdb_onnx.cuda import Processor, device_for, on_best_processor
from hvdb_onnx.precision import ReducedGraph
from hvdb_onnx.session import Session
from hvdb_onnx.shared_batches import GPU_BATCH, SharedBatches, share_of_a_batch

_CPU_BATCH = 4  # larger batches take more memory and are no faster; for ViT-B they are slower
_USE_FP32 = Remedy("Use {}.", "--precision fp32", 'precision="fp32"')

_Run = Callable[[Array], Array]


class ImageEncoder:
    """The image side of a bundle. A graph is loaded when it is first needed.

    Args:
        manifest: The bundle's.
        sound_bundle: Gives the bundle's folder, once the files that it is given the names of are sound.
        runtime: Where and how to run.
    """

    def __init__(self, manifest: Manifest, sound_bundle: Callable[..., Path], runtime: Runtime) -> None:
        self._manifest, self._runtime = manifest, runtime
        self._exact_graph: Callable[[], Path] = lambda: sound_bundle(IMAGE_GRAPH) / IMAGE_GRAPH
        self._reduced = cache(partial(ReducedGraph, manifest, self._exact_graph))
        self._runs: dict[Device, _Run] = {}
        self._loading = threading.Lock()

    def batch_size(self) -> int:
        is_on_gpu = self._device() != "cpu" and isinstance(self._run_on(self._device()), SharedBatches)
        return share_of_a_batch() if is_on_gpu else _CPU_BATCH

    def embed(self, pixels: Array) -> Array:
        return self._run_on(self._device(len(pixels)), pixels)(pixels)

    def best_precision(self, pixels: Iterable[Array]) -> Precision:
        return on_best_processor(self._device(), partial(self._best_precision, seekable(pixels)))

    def try_out(self, pixels: Iterable[Array]) -> None:
        if self._runtime.precision != "fp32":
            self._run_on(self._device(), pixels)

    def _device(self, images: int = 1) -> Device:
        if self._runtime.precision == "int8":
            return "cpu"
        return self._runtime.device if self._runtime.bulk else device_for(images, self._runtime.device)

    def _best_precision(self, pixels: "seekable[Array]", processor: Processor) -> Precision:
        precision: Precision = "fp16" if processor == "cuda" else "int8"
        graph = self._reduced(precision, processor)
        earlier = graph.verdict()
        pixels.seek(0)  # a GPU that failed may have read them
        try:
            verdict = graph.review(pixels)
        except OSError as error:
            log.warning(
                "Going on in fp32, since the %s model cannot be kept: %s.", precision, first_line(error)
            )
            return "fp32"
        if verdict and not verdict.passed and verdict != earlier:
            log.warning("%s Going on in fp32.", verdict.describe(precision))
        if not (verdict and verdict.passed):
            return "fp32"
        if processor == "cuda":  # the verdict may be from a day on which the GPU worked
            graph.open(bulk=True)
        return precision

    def _run_on(self, device: Device, pixels: Iterable[Array] = ()) -> _Run:
        """A lower precision is checked on the pixels first, unless it has passed before."""
        with self._loading:
            if device not in self._runs:
                session = on_best_processor(device, partial(self._open, seekable(pixels)))

                def run(batch: Array) -> Array:
                    return session.run(pixels=batch)

                self._runs[device] = SharedBatches(run) if session.on_gpu else run
            return self._runs[device]

    def _open(self, pixels: "seekable[Array]", processor: Processor) -> Session:
        precision, bulk = self._runtime.precision, self._runtime.bulk
        if precision == "fp32":
            trial = self._manifest.blank_pixels()
            return Session(self._exact_graph(), processor, trial, bulk=bulk, largest_batch=GPU_BATCH)
        graph = self._reduced(precision, processor)
        pixels.seek(0)
        verdict = graph.review(pixels if bulk or not graph.has_passed() else (), retry_failure=True)
        if verdict and not verdict.passed:
            raise ModelError(verdict.describe(precision), _USE_FP32)
        return graph.open(bulk=bulk)
