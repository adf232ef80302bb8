"""The Encoder port on bundles. Each tower is loaded when it is first needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hvdb.arrays import Array
from hvdb.errors import InputError, ModelError, Remedy
from hvdb.ports import Encoder, ModelInfo, Precision, Runtime
from hvdb_onnx.bundle import IMAGE_GRAPH, MANIFEST, Manifest
from hvdb_onnx.cuda import require_cuda
from hvdb_onnx.integrity import CHECKSUMS
from hvdb_onnx.models import ensure_bundle
from hvdb_onnx.presets import resolve

if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb_onnx.image_encoder import ImageEncoder
    from hvdb_onnx.text_encoder import TextEncoder


class OnnxEncoder(Encoder):
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.source = resolve(model)
        self._name = self.source if os.path.isabs(self.source) else model
        self._runtime = runtime
        self._image_encoder: ImageEncoder | None = None
        self._text_encoder: TextEncoder | None = None
        self._loading = threading.Lock()
        if runtime.device == "cuda":  # say so before a long download, and even if no image needs the model
            if runtime.precision == "int8":
                raise InputError(
                    "int8 is for CPUs: ONNX Runtime would run its operators there, even under CUDA.",
                    Remedy("On a GPU, use {}.", "--precision fp16", 'precision="fp16"'),
                )
            require_cuda()

    @cached_property
    def bundle(self) -> Path:
        return ensure_bundle(self.source)

    @cached_property
    def _manifest(self) -> Manifest:
        return Manifest.read(self.bundle)

    @cached_property
    def info(self) -> ModelInfo:  # type: ignore[override]
        manifest = self._manifest
        reads_text = manifest.text is not None
        return ModelInfo(
            self._name, self.source, manifest.fingerprint, manifest.dim, reads_text, manifest.curvature
        )

    @cached_property
    def side(self) -> int:  # type: ignore[override]
        return self._manifest.preprocess.resize

    @cached_property
    def batch_size(self) -> int:  # type: ignore[override]
        return self._images().batch_size()

    def prepare(self, image: Image) -> Array:
        return self._manifest.preprocess(image)

    def embed_images(self, pixels: Array) -> Array:
        return self._images().embed(pixels)

    def embed_texts(self, texts: Sequence[str]) -> Array:
        return self._texts().embed(texts)

    def best_precision(self, images: Iterable[Image]) -> Precision:
        return self._images().best_precision(map(self.prepare, images))

    def try_out(self, images: Iterable[Image]) -> None:
        self._images().try_out(map(self.prepare, images))

    def image_files(self) -> list[Path]:
        bundle = self._sound_bundle(IMAGE_GRAPH)
        return sorted(
            file for file in bundle.iterdir() if file.name.startswith((MANIFEST, CHECKSUMS, IMAGE_GRAPH))
        )

    def _images(self) -> ImageEncoder:
        from hvdb_onnx.image_encoder import ImageEncoder

        with self._loading:
            if not self._image_encoder:
                self._image_encoder = ImageEncoder(self._manifest, self._sound_bundle, self._runtime)
            return self._image_encoder

    def _texts(self) -> TextEncoder:
        from hvdb_onnx.text_encoder import TextEncoder

        if not self._manifest.text:
            raise ModelError(f"The model {self._name} has no text side.")
        with self._loading:
            if not self._text_encoder:
                self._text_encoder = TextEncoder(self._manifest, self._sound_bundle, self._runtime.device)
            return self._text_encoder

    def _sound_bundle(self, *parts: str) -> Path:
        """The bundle, exported again if those parts are damaged. Before a long job they are read through."""
        fingerprint = self._manifest.fingerprint
        bundle = ensure_bundle(self.source, *parts, reread=self._runtime.bulk)
        if Manifest.read(bundle).fingerprint != fingerprint:
            raise ModelError(f"The weights of {self._name} have changed since it was first exported.")
        return bundle
