"""One ONNX graph on one device."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from hvdb.arrays import Array
from hvdb.errors import ModelError, first_line
from hvdb.ports import Device
from hvdb.progress import log
from hvdb_onnx.cuda import CUDA, CudaError, cuda_problem, load_cuda_libraries

_CPU = "CPUExecutionProvider"
_OUT_OF_MEMORY = ("failed to allocate memory", "out of memory", "alloc_failed", "available memory of")
_FATAL_ONLY = 4


class Session:
    """Runs batches of any size from any number of threads.

    Args:
        graph: Its file, or its content.
        device: "auto" is CUDA if the trial runs there, and else the CPU.
        trial: Inputs to run on CUDA before choosing it. Not needed for the CPU.
        bulk: Tune for many threads that each run batches, and not for one quick answer.
        largest_batch: Larger batches are run in pieces.
        gpu_memory: A limit, in bytes.

    Raises:
        CudaError: The device is "cuda", and the graph does not run there.
        ModelError: The graph cannot be loaded.
    """

    def __init__(
        self,
        graph: Path | bytes,
        device: Device,
        trial: dict[str, Array] | None = None,
        *,
        bulk: bool = False,
        largest_batch: int = 1 << 30,
        gpu_memory: int | None = None,
    ) -> None:
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        self._graph = graph if isinstance(graph, bytes) else str(graph)
        self._largest_batch = largest_batch
        self.on_gpu = False
        if device != "cpu":
            assert trial, "choosing CUDA takes a trial"
            self.on_gpu = self._start_on_gpu(device, trial, gpu_memory)
        if not self.on_gpu:
            try:
                self._session = onnxruntime.InferenceSession(self._graph, _options(bulk), providers=[_CPU])
            except Exception as error:
                raise ModelError(
                    f"Cannot load the model ({first_line(error)}). Delete its bundle and export it again."
                ) from error

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    def _start_on_gpu(self, device: Device, trial: dict[str, Array], memory: int | None) -> bool:
        problem = cuda_problem()
        if not problem:
            problem = self._try_gpu(trial, memory)
            if problem and device == "auto":
                log.warning("Running on the CPU, since CUDA does not work: %s.", problem)
        if problem and device == "cuda":
            raise CudaError(problem)
        return not problem

    def _try_gpu(self, trial: dict[str, Array], memory: int | None) -> str | None:
        """What went wrong, if anything did."""
        settings = {"cudnn_conv_algo_search": "HEURISTIC"}
        if memory:
            settings["gpu_mem_limit"] = str(memory)
        try:
            load_cuda_libraries()
            self._session = onnxruntime.InferenceSession(
                self._graph, _options(bulk=True), providers=[(CUDA, settings), _CPU], enable_fallback=False
            )
            if self.provider != CUDA:  # the fall back to the CPU is silent
                return "CUDA 13 or cuDNN 9 is missing, or the driver is too old for them"
            self._run(trial)  # cuDNN and the kernels are only loaded by the first operator that needs them
        except Exception as error:
            return first_line(error)
        return None

    def run(self, **inputs: Array) -> Array:
        """The first output. After running out of memory, this and later batches are run in halves."""
        count = len(next(iter(inputs.values())))
        outputs: list[Array] = []
        done = 0
        while done < count:
            size = min(self._largest_batch, count - done)
            try:
                outputs.append(self._run({name: rows[done : done + size] for name, rows in inputs.items()}))
                done += size
            except Exception as error:
                if size == 1 or not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                    raise ModelError(f"The model failed to run: {first_line(error)}") from error
                self._largest_batch = min(self._largest_batch, size // 2)
                log.info("Out of memory; going on with batches of %d.", self._largest_batch)
        return np.concatenate(outputs)

    def _run(self, inputs: dict[str, Array]) -> Any:
        wanted = (each.name for each in self._session.get_inputs())  # a text graph may have no use for a mask
        return self._session.run(None, {name: inputs[name] for name in wanted})[0]


def read_values(graph: bytes, weights_folder: Path, **inputs: Array) -> list[Array]:
    """All the outputs of one run on the CPU, of a graph that was changed in memory."""
    options = _options(bulk=False)
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(weights_folder)
    )
    return list(onnxruntime.InferenceSession(graph, options, providers=[_CPU]).run(None, inputs))


def _options(bulk: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    if bulk:
        options.intra_op_num_threads = 1  # one inference on each core beats one across all
    else:
        # For a single query, repacking the mapped weights takes longer than it saves.
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options
