"""Image graphs in fp16 and int8, and their check against fp32.

Text towers stay in fp32: they run seldom, and int8 harms CLIP's.
"""

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import ModelError, first_line
from hvdb.files import make_own_folder, staged_folder, write_atomically
from hvdb.ports import Precision
from hvdb_onnx.bundle import IMAGE_GRAPH, Manifest
from hvdb_onnx.cuda import CudaError, Processor
from hvdb_onnx.integrity import find_damage, seal
from hvdb_onnx.models import models_folder
from hvdb_onnx.presets import Int8Tuning, preset_of
from hvdb_onnx.quiet import quiet
from hvdb_onnx.session import Session
from hvdb_onnx.shared_batches import GPU_BATCH

MIN_MEAN_COSINE = 0.98
MIN_COSINE = 0.9
_ENOUGH_IMAGES = 8  # a verdict on fewer is reached again when more come
_METHOD = 3  # raise it with any change to the conversions, so that the cached graphs are made again
_VERDICT = "verdict.json"
# sums = MatMulInteger(tokens, weights), at 64 × 64. Building it would import onnx, and slow each ingest.
_BYTE_PRODUCT = Path(__file__).with_name("byte_product.onnx")


@dataclass(frozen=True)
class Verdict:
    """How near to fp32 a graph came on the user's images."""

    images: int
    mean_cosine: float
    least_cosine: float
    error: str | None = None  # why it could not be made or run

    @classmethod
    def compare(cls, exact: Array, reduced: Array) -> "Verdict":
        # For unit vectors this is the cosine. For points of a ball, a change of length counts too.
        lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(reduced, axis=1)
        cosines = 1 - np.square(exact - reduced).sum(axis=1) / np.maximum(2 * lengths, 1e-20)
        cosines = np.maximum(np.nan_to_num(cosines), -1)
        return cls(len(cosines), float(cosines.mean()), float(cosines.min()))

    @property
    def passed(self) -> bool:
        return self.mean_cosine >= MIN_MEAN_COSINE and self.least_cosine >= MIN_COSINE

    @property
    def is_settled(self) -> bool:
        return self.images >= _ENOUGH_IMAGES or self.error is not None

    def describe(self, precision: Precision) -> str:
        if self.error:
            return f"{precision} does not work with this model: {self.error}."
        result = f"cosine to fp32 {self.mean_cosine:.4f} on average and {self.least_cosine:.4f} at worst"
        if self.passed:
            return f"{precision} passed on {self.images} of your images: {result}."
        return (
            f"{precision} is too inexact for this model on your images: {result}, "
            f"where {MIN_MEAN_COSINE} and {MIN_COSINE} are needed."
        )


class ReducedGraph:
    """A model's image graph in a lower precision. The cache keeps it, with the verdict on it.

    Args:
        manifest: The model's.
        exact_graph: Gives the file of the fp32 graph, when that is needed.
        precision: "fp16" or "int8".
        processor: Each has its own verdict, since their arithmetic differs.
    """

    def __init__(
        self, manifest: Manifest, exact_graph: Callable[[], Path], precision: Precision, processor: Processor
    ) -> None:
        self._manifest, self._exact_graph = manifest, exact_graph
        self._precision, self._processor = precision, processor
        self._session: Session | None = None  # on CUDA, this keeps it for the next `open`
        preset = preset_of(manifest.source)
        self._tuning = preset.int8 if preset else Int8Tuning()
        recipe = (_METHOD, processor, *((self._tuning, sums_overflow()) if precision == "int8" else ()))
        label = xxhash.xxh32_hexdigest(repr(recipe).encode())
        self._folder = models_folder() / f"{manifest.fingerprint}-{precision}-{label}"

    def verdict(self) -> Verdict | None:
        """The last one, if any is remembered."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / _VERDICT).read_bytes(), type=Verdict)
        return None

    def has_passed(self) -> bool:
        verdict = self.verdict()
        return verdict is not None and verdict.passed

    def review(self, pixels: Iterable[Array], *, retry_failure: bool = False) -> Verdict | None:
        """The remembered verdict, or a new one where these images can tell more.

        Args:
            pixels: Prepared images, which are left unread if the verdict is settled.
            retry_failure: Judge again after a failure, which may have been on other images.

        Returns:
            None if there is neither a verdict nor an image.
        """
        verdict = self.verdict()
        if retry_failure and verdict and not verdict.passed:
            verdict = None
        if verdict and verdict.is_settled:
            return verdict
        sample = list(pixels)
        if len(sample) <= (verdict.images if verdict else 0):
            return verdict
        verdict = self._judge(np.stack(sample))
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / _VERDICT, msgspec.json.encode(verdict))
        if verdict.passed:
            progress.log.info("%s", verdict.describe(self._precision))
        return verdict

    def _judge(self, pixels: Array) -> Verdict:
        exact_graph = self._exact_graph()
        with progress.task(f"Checking {self._precision} on your images"):
            try:
                reduced = self.open(bulk=False).run(pixels=pixels)
            except CudaError:
                raise  # the machine's fault, which may pass, and so no verdict
            except ModelError as error:
                return Verdict(len(pixels), 0.0, 0.0, error.cause.rstrip("."))
            exact = Session(exact_graph, self._processor, self._manifest.blank_pixels(), largest_batch=4)
            return Verdict.compare(exact.run(pixels=pixels), reduced)

    def open(self, *, bulk: bool) -> Session:
        """A session on the graph, which is made first if it is missing or damaged."""
        graph = self._folder / IMAGE_GRAPH
        if self._fault(bulk):
            from filelock import FileLock

            with FileLock(make_own_folder(self._folder.parent) / f".{self._folder.name}.lock"):
                if fault := self._fault(bulk):  # unless another process came first
                    if graph.exists():
                        progress.log.warning(
                            "The %s model is damaged: %s. Making it again.", self._precision, fault
                        )
                    self._convert()
        largest_batch = 1 if self._precision == "int8" else GPU_BATCH
        trial = self._manifest.blank_pixels()
        self._session = Session(graph, self._processor, trial, bulk=bulk, largest_batch=largest_batch)
        return self._session

    def _fault(self, reread: bool) -> str | None:
        if not (self._folder / IMAGE_GRAPH).exists():
            return f"{IMAGE_GRAPH} is missing"
        return find_damage(self._folder, IMAGE_GRAPH, reread=reread)

    def _convert(self) -> None:
        exact_graph, verdict = self._exact_graph(), self.verdict()
        with staged_folder(self._folder) as staging, quiet():
            try:
                self._write(exact_graph, staging / IMAGE_GRAPH)
            except (OSError, MemoryError):
                raise  # no fault of the model's
            except Exception as error:
                raise ModelError(f"it cannot be converted ({first_line(error)})") from error
            seal(staging, IMAGE_GRAPH)
            if verdict:
                (staging / _VERDICT).write_bytes(msgspec.json.encode(verdict))
            shutil.rmtree(self._folder, ignore_errors=True)

    def _write(self, exact_graph: Path, out: Path) -> None:
        if self._precision == "fp16":
            _write_fp16(exact_graph, out)
            return
        from hvdb_onnx.int8 import write_int8

        write_int8(exact_graph, out, self._manifest.preprocess.size, sums_overflow(), self._tuning)


def _write_fp16(graph: Path, out: Path) -> None:
    import onnx
    import onnx_ir as ir
    from onnxruntime.transformers.float16 import convert_float_to_float16

    from hvdb_onnx.compact import widen_weights

    exact = ir.external_data.load_to_model(ir.load(graph))
    widen_weights(exact)
    model = ir.to_proto(exact)
    del model.graph.value_info[:]  # the exporter's shapes trip the converter
    model = convert_float_to_float16(model, keep_io_types=True)
    onnx.save(model, out, save_as_external_data=True, location=f"{out.name}.data")


@cache
def sums_overflow() -> bool:
    """Whether the processor adds products of bytes in 16 bits, as x86 without VNNI does."""
    session = Session(_BYTE_PRODUCT, "cpu", bulk=True)
    sums = session.run(tokens=np.full((64, 64), 255, np.uint8), weights=np.full((64, 64), 127, np.int8))
    return bool((sums != 64 * 255 * 127).any())
