"""What is installed, and where a model would really run."""

import platform
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version

from hvdb.errors import HvdbError, first_line
from hvdb_onnx.models import list_models

_PACKAGES = (
    "hvdb",
    "onnxruntime",
    "onnxruntime-gpu",
    "qdrant-edge-py",
    "qdrant-client",
    "torch",
    "open-clip-torch",
    "timm",
    "numpy",
    "pillow",
)


@dataclass
class Diagnosis:
    versions: dict[str, str]
    provider: str | None = None
    cuda: str | None = None
    models: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def diagnose() -> Diagnosis:
    found = Diagnosis({"python": platform.python_version()})
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found.versions[package] = version(package)
    if {"onnxruntime", "onnxruntime-gpu"} <= found.versions.keys():
        found.problems.append(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files.\n"
            "Run: pip uninstall -y onnxruntime onnxruntime-gpu && pip install onnxruntime-gpu"
        )
    try:
        found.provider, found.cuda = _try_providers()
        found.models = [model.name for model in list_models() if model.bundle]
    except (ImportError, AttributeError) as error:  # what is left after one of the two is uninstalled
        found.problems.append(f"ONNX Runtime is broken ({first_line(error)}). Reinstall it.")
    except HvdbError as error:
        found.problems.append(str(error))
    return found


def _try_providers() -> tuple[str, str]:
    """Run a tiny graph: the list of available providers names CUDA even where it cannot work."""
    import numpy as np
    from onnx.parser import parse_model

    from hvdb_onnx.session import CudaError, Session

    text = """
        <ir_version: 10, opset_import: ["": 20]>
        probe (float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, x) }
    """
    graph = parse_model(text).SerializeToString()
    try:
        session, cuda = Session(graph, "cuda"), "works"
    except CudaError as error:
        session, cuda = Session(graph, "cpu"), f"not in use: {error.problem}"
    session.run(x=np.eye(2, dtype=np.float32))
    return session.provider, cuda
