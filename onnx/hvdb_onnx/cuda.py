"""Whether CUDA works, and if not, why not."""

import os
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from typing import Literal, TypeVar

from hvdb.errors import ModelError, Remedy, first_line
from hvdb.ports import Device
from hvdb.progress import log

T = TypeVar("T")
Processor = Literal["cpu", "cuda"]

CUDA = "CUDAExecutionProvider"

_WORTH_AN_UPLOAD = 16  # pictures or texts
_NO_PROVIDER = "this build of ONNX Runtime has no CUDA provider"
_NO_DRIVER = "no NVIDIA driver was found"
_NO_DEVICE = "the NVIDIA driver finds no GPU"
_OLD_DRIVER = "the NVIDIA driver is too old"
_CAUSE_BY_STATUS = {
    2: "the GPU is out of memory",
    35: _OLD_DRIVER,
    36: _OLD_DRIVER,
    100: _NO_DEVICE,
    209: "this GPU is too old for ONNX Runtime's kernels",
}
# In ONNX Runtime's errors, the reason stands behind hundreds of characters of C++ signatures.
_REASON = re.compile(r"(?P<library>CU[A-Z_]+) failure (?P<status>\d+): [^;\n]*[^;\s]|cuDNN is [^.\n]*")
_OUT_OF_MEMORY = ("failed to allocate memory", "out of memory", "alloc_failed", "available memory of")


class CudaError(ModelError):
    """CUDA was asked for, and does not work."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"--device cuda was asked for, but {problem}. `hvdb doctor` shows what is installed.",
            Remedy("To fall back to the CPU, use {}.", "--device auto", 'device="auto"'),
        )
        self.problem = problem


def device_for(rows: int, device: Device) -> Device:
    """Under "auto" a few queries stay on the CPU, which answers before a GPU would have the weights."""
    return "cpu" if device == "auto" and rows < _WORTH_AN_UPLOAD else device


def on_best_processor(device: Device, start: Callable[[Processor], T]) -> T:
    """Start something on CUDA if the device allows it. Under "auto", a CudaError leads to the CPU."""
    if device != "cpu":
        try:
            require_cuda()
            return start("cuda")
        except CudaError as error:
            if device == "cuda":
                raise
            if error.problem not in (_NO_PROVIDER, _NO_DRIVER):  # most machines have no card, and know it
                log.warning("Running on the CPU, since %s.", error.problem)
    return start("cpu")


def require_cuda() -> None:
    """Raise CudaError if CUDA cannot work, as far as that shows without a model."""
    if problem := _driver_problem() or _library_problem():
        raise CudaError(problem)


def is_out_of_memory(error: Exception) -> bool:
    return any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)


def cause_of(error: Exception) -> str:
    """One of ONNX Runtime's errors, in plain words."""
    if not (reason := _REASON.search(str(error))):
        return "there is too little memory for the model" if is_out_of_memory(error) else first_line(error)
    plain = _CAUSE_BY_STATUS.get(int(reason["status"])) if reason["library"] == "CUDA" else None
    return f"{plain} ({reason[0]})" if plain else reason[0]


@cache
def _driver_problem() -> str | None:
    """The provider is listed even where there is no driver, so the driver is asked itself."""
    import ctypes

    import onnxruntime

    if CUDA not in onnxruntime.get_available_providers():
        return _NO_PROVIDER
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return _NO_DRIVER
    if status := driver.cuInit(0):
        return _CAUSE_BY_STATUS.get(status, f"the NVIDIA driver does not start (CUDA error {status})")
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    offered, needed = version.value // 1000, int(onnxruntime.cuda_version.partition(".")[0])
    if offered < needed:
        return f"{_OLD_DRIVER}: it runs CUDA {offered}, and ONNX Runtime needs CUDA {needed}"
    return None


@cache
def _library_problem() -> str | None:
    """Loads NVIDIA's libraries from their Python packages, where the system's loader does not look."""
    import onnxruntime

    with redirect_stdout(StringIO()) as printed:  # its only way to say what it misses
        onnxruntime.preload_dlls()
    missing = re.findall(r"^Failed to load ([\w.-]+):", printed.getvalue(), re.MULTILINE)
    if missing:
        return f"CUDA lacks {' and '.join(missing)}, which hvdb's extra `cuda` installs"
    return None
