"""Libraries with the names of NVIDIA's, over which ONNX Runtime's real CUDA provider runs with no card."""

import re
import subprocess
import sysconfig
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("platlib"))
PROVIDER = PACKAGES / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
DRIVER, CUDNN = "libcuda.so.1", "libcudnn.so.9"

_SOURCES = {DRIVER: "driver.c", CUDNN: "cudnn.c", "libcudart.so.13": "runtime.c"}
_HEADERS = ("nvidia/cu13/include", "triton/backends/nvidia/include")  # the first lacks its folder crt/


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def linked_libraries():
    """Those of NVIDIA's that the provider needs in order to load."""
    return re.findall(r"\(NEEDED\).*\[(lib(?:cu|nv)[\w.]+)\]", output_of("readelf", "-d", PROVIDER))


def build(folder):
    """Each library's file, by its name. A function that the sources leave out returns 0, for success."""
    wanted = output_of("nm", "-D", "--undefined-only", PROVIDER)
    functions = {name: re.findall(rf"(\w+)@{name}$", wanted, re.MULTILINE) for name in linked_libraries()}
    functions[DRIVER] = re.findall(r"\bcu[A-Z]\w+$", wanted, re.MULTILINE)
    offered = output_of("nm", "-D", "--defined-only", PACKAGES / "nvidia/cudnn/lib" / CUDNN)
    functions[CUDNN] = re.findall(r" T (cudnn\w+)", offered)  # the provider loads it later, by its name
    for name, symbols in functions.items():
        filler, versions = folder / f"{name}.c", folder / f"{name}.versions"
        filler.write_text(
            "".join(f"__attribute__((weak)) long {each}() {{ return 0; }}\n" for each in symbols)
        )
        versions.write_text(f"{name} {{ global: *; }};")
        own = [Path(__file__).with_name(_SOURCES[name])] if name in _SOURCES else []
        output_of(
            *("cc", "-shared", "-fPIC", "-o", folder / name, filler, *own),
            *(f"-I{PACKAGES / each}" for each in _HEADERS),
            f"-Wl,-soname,{name},--version-script,{versions}",
        )
    return {name: folder / name for name in functions}
