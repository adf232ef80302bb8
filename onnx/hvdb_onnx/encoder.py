"""The Encoder port on bundles. Each tower is loaded when it is first needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hvdb import progress
from hvdb.arrays import Array, batched
from hvdb.errors import ModelError
from hvdb.files import make_own_folder, staged_folder
from hvdb.ports import ModelInfo, Runtime
from hvdb_onnx import models
from hvdb_onnx.bundle import IMAGE_GRAPH, TEXT_GRAPH, Manifest
from hvdb_onnx.presets import resolve

if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb_onnx.session import Session
    from hvdb_onnx.text import TextReader


class OnnxEncoder:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.source = resolve(model)
        self._name = self.source if os.path.isabs(self.source) else model
        self._runtime = runtime
        self._sessions: dict[Path, Session] = {}
        self._loading = threading.Lock()
        if runtime.device == "cuda":  # say so before a long download, and even if no image needs the model
            from hvdb_onnx.session import CudaError, cuda_problem

            if problem := cuda_problem():
                raise CudaError(problem)

    @cached_property
    def bundle(self) -> Path:
        return models.ensure_bundle(self.source)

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
        from hvdb_onnx.session import cuda_problem

        # On a CPU, larger batches take more memory and are no faster; for ViT-B they are slower.
        return 64 if self._runtime.device != "cpu" and not cuda_problem() else 4

    def prepare(self, image: Image) -> Array:
        return self._manifest.preprocess(image)

    def embed_images(self, pixels: Array) -> Array:
        if not self._image_graph.exists() and self._runtime.precision != "fp32":
            self._reduce(pixels)
        return self._session(self._image_graph).run(pixels=pixels)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        read, session = self._text_reader, self._session(self.bundle / TEXT_GRAPH)
        return np.concatenate([session.run(**read(batch)) for batch in batched(texts, 64)])

    def try_out(self, images: Iterable[Image]) -> None:
        is_untried = self._runtime.precision != "fp32" and not self._image_graph.exists()
        if is_untried and (pixels := [self.prepare(image) for image in images]):
            self._reduce(np.stack(pixels))

    @cached_property
    def _text_reader(self) -> TextReader:
        from hvdb_onnx.text import TextReader

        if not self._manifest.text:
            raise ModelError(f"The model {self._name} has no text side.")
        return TextReader(self.bundle, self._manifest.text)

    @cached_property
    def _image_graph(self) -> Path:
        if self._runtime.precision == "fp32":
            return self.bundle / IMAGE_GRAPH
        return models.models_folder() / f"{self.info.fingerprint}-{self._runtime.precision}" / IMAGE_GRAPH

    def _session(self, graph: Path) -> Session:
        from hvdb_onnx.session import Session

        with self._loading:
            if graph not in self._sessions:
                self._sessions[graph] = Session(graph, self._runtime.device, bulk=self._runtime.bulk)
            return self._sessions[graph]

    def _reduce(self, sample: Array) -> None:
        """Make the graph of lower precision, and keep it only if it agrees with fp32 on the sample."""
        from filelock import FileLock

        from hvdb_onnx.precision import require_agreement, write_reduced
        from hvdb_onnx.session import Session

        precision, folder = self._runtime.precision, self._image_graph.parent
        with FileLock(make_own_folder(folder.parent) / f".{folder.name}.lock"):
            if folder.exists():
                return
            with (
                progress.task(f"Converting to {precision} and checking it"),
                staged_folder(folder) as staging,
            ):
                write_reduced(self.bundle / IMAGE_GRAPH, precision, staging / IMAGE_GRAPH)
                exact, reduced = (
                    Session(each / IMAGE_GRAPH, self._runtime.device).run(pixels=sample)
                    for each in (self.bundle, staging)
                )
                require_agreement(precision, exact, reduced)
