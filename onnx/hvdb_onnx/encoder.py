"""The Encoder port on bundles. Each tower is loaded when it is first needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError, ModelError, Remedy, first_line
from hvdb.ports import Device, ModelInfo, Precision, Runtime
from hvdb.progress import log
from hvdb_onnx.bundle import IMAGE_GRAPH, MANIFEST, Manifest
from hvdb_onnx.cuda import GPU_BATCH, CudaError, SharedBatches, cuda_problem, share_of_a_batch
from hvdb_onnx.integrity import CHECKSUMS
from hvdb_onnx.models import ensure_bundle
from hvdb_onnx.presets import resolve

if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb_onnx.precision import ReducedGraph
    from hvdb_onnx.session import Session
    from hvdb_onnx.text_encoder import TextEncoder

_CPU_BATCH = 4  # larger batches take more memory and are no faster; for ViT-B they are slower
_USE_FP32 = Remedy("Use {}.", "--precision fp32", 'precision="fp32"')


class OnnxEncoder:
    """Implements `hvdb.ports.Encoder` and `hvdb.ports.ChoosingPrecision`, and can be shipped by Ray."""

    def __init__(self, model: str, runtime: Runtime) -> None:
        self.source = resolve(model)
        self._name = self.source if os.path.isabs(self.source) else model
        self._runtime = runtime
        self._run_images: Callable[[Array], Array] | None = None
        self._texts: TextEncoder | None = None
        self._loading = threading.Lock()
        if runtime.device == "cuda":  # say so before a long download, and even if no image needs the model
            if runtime.precision == "int8":
                raise InputError(
                    "int8 is for CPUs: ONNX Runtime would run its operators there, even under CUDA.",
                    Remedy("On a GPU, use {}.", "--precision fp16", 'precision="fp16"'),
                )
            if problem := cuda_problem():
                raise CudaError(problem)

    @cached_property
    def bundle(self) -> Path:
        return ensure_bundle(self.source)

    @cached_property
    def _manifest(self) -> Manifest:
        return Manifest.read(self.bundle)

    @cached_property
    def info(self) -> ModelInfo:
        manifest = self._manifest
        reads_text = manifest.text is not None
        return ModelInfo(
            self._name, self.source, manifest.fingerprint, manifest.dim, reads_text, manifest.curvature
        )

    @property
    def side(self) -> int:
        return self._manifest.preprocess.resize

    @property
    def batch_size(self) -> int:
        return share_of_a_batch() if self._image_device == "cuda" else _CPU_BATCH

    def prepare(self, image: Image) -> Array:
        return self._manifest.preprocess(image)

    def embed_images(self, pixels: Array) -> Array:
        with self._loading:
            if not self._run_images:
                self._run_images = self._load_images(pixels)
        return self._run_images(pixels)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        from hvdb_onnx.text_encoder import TextEncoder

        if not self._manifest.text:
            raise ModelError(f"The model {self._name} has no text side.")
        with self._loading:
            if not self._texts:
                self._texts = TextEncoder(self._manifest, self._sound_bundle, self._runtime.device)
        return self._texts.embed(texts)

    def best_precision(self, images: Iterable[Image]) -> Precision:
        precision: Precision = "fp16" if self._image_device == "cuda" else "int8"
        graph = self._reduced(precision)
        earlier = graph.verdict()
        try:
            verdict = graph.review(map(self.prepare, images))
        except OSError as error:
            log.warning(
                "Going on in fp32, since the %s model cannot be kept: %s.", precision, first_line(error)
            )
            return "fp32"
        if verdict and not verdict.passed and verdict != earlier:
            log.warning("%s Going on in fp32.", verdict.describe(precision))
        return precision if verdict and verdict.passed else "fp32"

    def image_files(self) -> list[Path]:
        bundle = self._sound_bundle(IMAGE_GRAPH)
        return sorted(
            file for file in bundle.iterdir() if file.name.startswith((MANIFEST, CHECKSUMS, IMAGE_GRAPH))
        )

    def try_out(self, images: Iterable[Image]) -> None:
        if self._runtime.precision != "fp32":
            self._require_pass(map(self.prepare, images))

    def _require_pass(self, pixels: Iterable[Array]) -> None:
        precision = self._runtime.precision
        verdict = self._reduced(precision).review(pixels, retry_failure=True)
        if verdict and not verdict.passed:
            raise ModelError(verdict.describe(precision), _USE_FP32)

    def _load_images(self, first_batch: Array) -> Callable[[Array], Array]:
        if self._runtime.precision == "fp32":
            session = self._exact_session()
        else:
            graph = self._reduced(self._runtime.precision)
            verdict = graph.verdict()
            if not (verdict and verdict.passed):  # the caller has not tried it out
                self._require_pass(first_batch)
            session = graph.open(first_batch[:1], bulk=self._runtime.bulk)

        def run(pixels: Array) -> Array:
            return session.run(pixels=pixels)

        return SharedBatches(run) if session.on_gpu else run

    @cached_property
    def _image_device(self) -> Device:
        """CUDA counts only once this model has really embedded an image there."""
        if self._runtime.device == "cpu" or self._runtime.precision == "int8" or cuda_problem():
            return "cpu"
        return "cuda" if self._exact_session().on_gpu else "cpu"

    def _exact_session(self) -> Session:
        from hvdb_onnx.session import Session

        side = self._manifest.preprocess.size
        trial = {"pixels": np.zeros((1, side, side, 3), np.uint8)}
        device, bulk = self._runtime.device, self._runtime.bulk
        return Session(self._exact_graph(), device, trial, bulk=bulk, largest_batch=GPU_BATCH)

    def _exact_graph(self) -> Path:
        return self._sound_bundle(IMAGE_GRAPH) / IMAGE_GRAPH

    def _reduced(self, precision: Precision) -> ReducedGraph:
        from hvdb_onnx.precision import ReducedGraph

        return ReducedGraph(self._manifest, self._exact_graph, precision, self._image_device)

    def _sound_bundle(self, *parts: str) -> Path:
        """The bundle, exported again if those parts are damaged. Before a long job they are read through."""
        fingerprint = self._manifest.fingerprint
        bundle = ensure_bundle(self.source, *parts, reread=self._runtime.bulk)
        if Manifest.read(bundle).fingerprint != fingerprint:
            raise ModelError(f"The weights of {self._name} have changed since it was first exported.")
        return bundle
