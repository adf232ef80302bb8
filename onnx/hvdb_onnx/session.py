"""One ONNX graph on one device."""

import os
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from hvdb.arrays import Array
from hvdb.errors import ModelError, first_line
from hvdb.ports import Device
from hvdb.progress import log

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_OUT_OF_MEMORY = ("failed to allocate memory", "out of memory", "alloc_failed", "available memory of")
_FATAL_ONLY = 4


class CudaError(ModelError):
    def __init__(self, problem: str) -> None:
        super().__init__(
            f"--device cuda was asked for, but {problem}. Use --device auto, or see `hvdb doctor`."
        )
        self.problem = problem


def cuda_problem() -> str | None:
    """Why CUDA cannot work, as far as that shows without starting it."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime has no CUDA provider"
    import ctypes

    try:  # the provider is listed even where there is no driver
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found"
    return None


@cache
def _load_cuda_libraries() -> None:
    with redirect_stdout(StringIO()):  # it prints what it misses, and stdout is for results
        onnxruntime.preload_dlls()


class Session:
    """Runs batches of any size from any number of threads."""

    def __init__(
        self, graph: Path | bytes, device: Device, *, bulk: bool = False, gpu_memory: int | None = None
    ) -> None:
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        self._graph = graph if isinstance(graph, bytes) else str(graph)
        self._largest_batch = 1 << 30
        self.on_gpu = device != "cpu" and self._start_on_gpu(device, gpu_memory)
        if not self.on_gpu:
            try:
                self._session = onnxruntime.InferenceSession(self._graph, _options(bulk), providers=[_CPU])
            except Exception as error:
                raise ModelError(
                    f"Cannot load the model ({first_line(error)}). Delete its bundle and export it again."
                ) from error
        self._inputs = [each.name for each in self._session.get_inputs()]

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    def _start_on_gpu(self, device: Device, memory: int | None) -> bool:
        problem = cuda_problem()
        if not problem:
            _load_cuda_libraries()
            settings = {"cudnn_conv_algo_search": "HEURISTIC"} | (
                {"gpu_mem_limit": str(memory)} if memory else {}
            )
            try:
                self._session = onnxruntime.InferenceSession(
                    self._graph,
                    _options(bulk=True),
                    providers=[(_CUDA, settings), _CPU],
                    enable_fallback=False,
                )
                # The fall back to the CPU is silent: only the session knows what it got.
                if self.provider == _CUDA:
                    return True
                problem = "CUDA 13 or cuDNN 9 is missing, or the driver is too old for them"
            except Exception as error:
                problem = first_line(error)
            if device == "auto":
                log.warning("Running on the CPU, since CUDA does not start: %s.", problem)
        if device == "cuda":
            raise CudaError(problem)
        return False

    def run(self, **inputs: Array) -> Array:
        """The first output. After running out of memory, this and later batches are run in halves."""
        count = len(inputs[self._inputs[0]])
        outputs: list[Array] = []
        done = 0
        while done < count:
            size = min(self._largest_batch, count - done)
            try:
                outputs.append(self._run({name: inputs[name][done : done + size] for name in self._inputs}))
                done += size
            except Exception as error:
                if size == 1 or not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                    raise ModelError(f"The model failed to run: {first_line(error)}") from error
                self._largest_batch = min(self._largest_batch, size // 2)
                log.info("Out of memory; going on with batches of %d.", self._largest_batch)
        return np.concatenate(outputs)

    def _run(self, feed: dict[str, Array]) -> Any:
        if not self.on_gpu:
            return self._session.run(None, feed)[0]
        binding = self._session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, np.ascontiguousarray(array))
        binding.bind_output(self._session.get_outputs()[0].name)
        self._session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]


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
