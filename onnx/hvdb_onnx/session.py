"""One ONNX graph on one processor."""

from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime

from hvdb.arrays import Array
from hvdb.errors import ModelError, first_line
from hvdb.progress import log
from hvdb_onnx.cuda import CUDA, CudaError, Processor, cause_of, is_out_of_memory, require_cuda

_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4

# Starting on CUDA uploads the weights, so all who use one graph at a time share its session.
_on_cuda: WeakValueDictionary[str | bytes, Any] = WeakValueDictionary()


class Session:
    """Runs batches of any size from any number of threads.

    Args:
        graph: Its file, or its content.
        processor: Where it runs.
        trial: Inputs that must run on CUDA before it counts as working. Not needed for the CPU.
        bulk: Tune for many threads that each run batches, and not for one quick answer.
        largest_batch: Larger batches are run in pieces.

    Raises:
        CudaError: The graph does not run on CUDA.
        ModelError: The graph cannot be loaded.
    """

    def __init__(
        self,
        graph: Path | bytes,
        processor: Processor,
        trial: dict[str, Array] | None = None,
        *,
        bulk: bool = False,
        largest_batch: int = 1 << 30,
    ) -> None:
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        source = graph if isinstance(graph, bytes) else str(graph)
        self._largest_batch = largest_batch
        self.on_gpu = processor == "cuda"
        if self.on_gpu:
            assert trial, "starting on CUDA takes a trial"
            self._session = _on_cuda[source] = _on_cuda.get(source) or _start_on_cuda(source, trial)
        else:
            self._session = _start_on_the_cpu(source, bulk)

    @property
    def provider(self) -> str:
        return str(self._session.get_providers()[0])

    def run(self, **inputs: Array) -> Array:
        """The first output. After running out of memory, this and later batches are run in halves."""
        count = len(next(iter(inputs.values())))
        outputs: list[Array] = []
        done = 0
        while done < count:
            size = min(self._largest_batch, count - done)
            try:
                batch = {name: rows[done : done + size] for name, rows in inputs.items()}
                outputs.append(_run(self._session, batch))
                done += size
            except Exception as error:
                if size == 1 or not is_out_of_memory(error):
                    raise ModelError(f"The model failed to run: {cause_of(error)}") from error
                self._largest_batch = min(self._largest_batch, size // 2)
                log.info("Out of memory; going on with batches of %d.", self._largest_batch)
        return np.concatenate(outputs)


def _start_on_the_cpu(graph: str | bytes, bulk: bool) -> Any:
    try:
        return onnxruntime.InferenceSession(graph, _options(bulk), providers=[_CPU])
    except Exception as error:
        raise ModelError(
            f"Cannot load the model ({first_line(error)}). Delete its bundle and export it again."
        ) from error


def _start_on_cuda(graph: str | bytes, trial: dict[str, Array]) -> Any:
    require_cuda()
    providers = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}), _CPU]
    try:
        session = onnxruntime.InferenceSession(graph, _options(bulk=True), providers, enable_fallback=False)
        if CUDA in session.get_providers():  # the fall back to the CPU is silent
            _run(
                session, trial
            )  # cuDNN and the kernels are only loaded by the first operator that needs them
            return session
    except Exception as error:
        raise CudaError(cause_of(error)) from error
    raise CudaError("ONNX Runtime cannot load its CUDA provider")


def _run(session: Any, inputs: dict[str, Array]) -> Any:
    wanted = (each.name for each in session.get_inputs())  # a text graph may have no use for a mask
    return session.run(None, {name: inputs[name] for name in wanted})[0]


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
        # For a single query, rewriting the graph and repacking its mapped weights take longer than they save.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
        # In the graph's own order, each fp16 weight is widened as it is needed, and into the same memory.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options
