"""What is installed, and where a model would really run."""

import platform
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from hvdb.errors import HvdbError, first_line
from hvdb_onnx.bundle import ALL_PARTS
from hvdb_onnx.integrity import find_damage
from hvdb_onnx.models import list_models

_PACKAGES = (
    "hvdb",
    "onnxruntime",
    "onnxruntime-gpu",
    "qdrant-edge-py",
    "qdrant-client",
    "torch",
    "open-clip-torch",
    "transformers",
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
        has_gpu_build = (platform.system(), platform.machine()) in (("Linux", "x86_64"), ("Windows", "AMD64"))
        wanted = "onnxruntime-gpu" if has_gpu_build else "onnxruntime"
        found.problems.append(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files.\n"
            f"Run: pip uninstall -y onnxruntime onnxruntime-gpu && pip install {wanted}"
        )
    try:
        found.provider, found.cuda = _try_providers()
        exported = {model.name: Path(model.bundle) for model in list_models() if model.bundle}
        found.models = list(exported)
        for name, bundle in exported.items():
            if damage := find_damage(bundle, *ALL_PARTS, reread=True):
                found.problems.append(
                    f"The export of {name} is damaged: {damage}. Run: hvdb model export {name}"
                )
    except (ImportError, AttributeError) as error:  # what is left after one of the two is uninstalled
        found.problems.append(f"ONNX Runtime is broken ({first_line(error)}). Reinstall it.")
    except HvdbError as error:
        found.problems.append(str(error))
    return found


def _try_providers() -> tuple[str, str]:
    """Run a graph that needs cuBLAS and cuDNN. CUDA is listed as available even where it cannot work."""
    import numpy as np
    from onnx.parser import parse_model

    from hvdb_onnx.cuda import CudaError
    from hvdb_onnx.session import Session

    text = """
        <ir_version: 10, opset_import: ["": 20]>
        probe (float[1, 1, 2, 2] x) => (float[1, 1, 1, 1] y) {
            product = MatMul(x, x)
            y = Conv(product, x)
        }
    """
    graph = parse_model(text).SerializeToString()
    trial = {"x": np.ones((1, 1, 2, 2), np.float32)}
    try:
        session, cuda = Session(graph, "cuda", trial), "works"
    except CudaError as error:
        session, cuda = Session(graph, "cpu"), f"not in use: {error.problem}"
    session.run(**trial)
    return session.provider, cuda
