"""ONNX Runtime's real CUDA provider, over stand-ins for NVIDIA's libraries.

That shows loading, the placing of operators and the use of memory. test_gpu.py has the arithmetic.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import class_folders, save_pictures
from models.references import export_or_skip
from models.stand_in.building import DRIVER, PACKAGES, PROVIDER, build, linked_libraries

import hvdb
from hvdb_onnx.shared_batches import SharedBatches, share_of_a_batch

PROBE = Path(__file__).with_name("stand_in") / "probe.py"
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
ON_SHAPES = {"Concat", "Gather", "Slice", "Squeeze", "Unsqueeze", "Reshape"}  # which are kept on the CPU


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    if not (PROVIDER.exists() and (PACKAGES / "nvidia/cudnn").exists()):
        pytest.skip("needs the Linux builds of ONNX Runtime and PyTorch for CUDA")
    if not all(map(shutil.which, ("cc", "nm", "readelf"))):
        pytest.skip("needs a C compiler")
    return build(tmp_path_factory.mktemp("stand-in"))


@pytest.fixture
def probe(libraries, db):
    """Runs a command over the stand-ins. The result has its CUDA sessions."""

    def run(*arguments, only=libraries, status=0, **variables):
        loaded = {"LD_PRELOAD": " ".join(str(libraries[name]) for name in only)}
        command = [sys.executable, PROBE, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | loaded | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        done.stdout, _, sessions = done.stdout.rstrip().rpartition("\n")
        done.sessions = json.loads(sessions)
        return done

    return run


@pytest.fixture
def hyperbolic_dino(tmp_path):
    settings = hvdb.TrainSettings("dino", size=112, steps=1, batch=4, per_class=2)
    hvdb.train(class_folders(tmp_path / "data", 2, 4), tmp_path / "model", settings, device="cpu")
    return tmp_path / "model"


def test_the_install_brings_every_library_but_the_driver(libraries, probe):
    installed = {file.name for file in PACKAGES.glob("nvidia/*/lib/*")}
    assert set(linked_libraries()) - installed == {DRIVER}
    # NVIDIA's own runtime is reached only if the provider has loaded. It then sees through the stand-in.
    found = json.loads(probe("doctor", "--json", only=[DRIVER]).stdout)
    assert found["cuda"].startswith("not in use: the NVIDIA driver is too old (CUDA failure 3")


def test_doctor_finds_a_provider_that_works(probe):
    found = json.loads(probe("doctor", "--json").stdout)
    assert (found["provider"], found["cuda"]) == (CUDA, "works")


@pytest.mark.parametrize("model", ["siglip2", "clip-openai", "lite", "hyperbolic_dino"])
def test_a_model_runs_on_cuda_and_halves_its_batch(model, probe, request, tmp_path):
    is_trained = model == "hyperbolic_dino"
    bundle = request.getfixturevalue(model) if is_trained else export_or_skip(model)
    done = probe("overfill", bundle, HVDB_CACHE=str(tmp_path / "cache"))
    graphs = [Path(each["graph"]) for each in done.sessions]
    assert {graph.name for graph in graphs} == {"image.onnx"} | (set() if is_trained else {"text.onnx"})
    assert len({graph for graph in graphs if "-fp16-" in graph.parent.name}) == 1
    for graph, session in zip(graphs, done.sessions, strict=True):
        on_cuda, on_the_cpu = (session["operators"].get(each, {}) for each in (CUDA, CPU))
        assert on_cuda.keys() & {"MatMul", "Gemm"}
        assert on_the_cpu.keys() <= ON_SHAPES, graph
        assert max(session["batches"]) < 64
    assert done.stderr.count("Out of memory; going on with batches of 32.") == 2


def test_an_ingest_starts_each_session_once_and_a_query_none(probe, small_model, tmp_path):
    def started(done):
        return sorted("fp16" if "-fp16-" in each["graph"] else "fp32" for each in done.sessions)

    save_pictures(tmp_path / "a", 9)
    assert started(probe("ingest", "a", "--model", small_model)) == ["fp16", "fp32"]  # to compare them
    save_pictures(tmp_path / "a", 3, start=9)
    assert started(probe("ingest", "a")) == ["fp16"]
    (query,) = save_pictures(tmp_path / "b", 1, start=50)
    assert probe("search", query, "a red car").sessions == []
    (many,) = probe("search", *(f"a car, {number}" for number in range(20))).sessions
    assert many["graph"].endswith("text.onnx")
    assert probe("ingest", "b", "--precision", "int8").sessions == []


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"STAND_IN_INIT_STATUS": "100"}, "the NVIDIA driver finds no GPU"),
        ({"STAND_IN_DRIVER_VERSION": "12040"}, "the NVIDIA driver is too old: it runs CUDA 12, and ONNX"),
        ({"only": [DRIVER]}, "the NVIDIA driver is too old (CUDA failure 3"),
    ],
)
def test_a_failure_names_its_cause(probe, small_model, tmp_path, variables, cause):
    save_pictures(tmp_path / "a", 2)
    ingest = ["ingest", "a", "--model", small_model]
    assert f"asked for, but {cause}" in probe(*ingest, "--device", "cuda", status=1, **variables).stderr
    said = probe(*ingest, **variables).stderr
    assert f"Running on the CPU, since {cause}" in said
    assert "int8 passed on 2 of your images" in said


def test_a_missing_library_is_named(probe, tmp_path):
    """ONNX Runtime looks for NVIDIA's packages beside its own, so it is copied to where one is missing."""
    site = tmp_path / "site"
    shutil.copytree(PACKAGES / "onnxruntime", site / "onnxruntime", copy_function=os.symlink)
    without = shutil.ignore_patterns("libcurand*", "include")
    shutil.copytree(PACKAGES / "nvidia/cu13", site / "nvidia/cu13", copy_function=os.symlink, ignore=without)
    path = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
    if "libcurand" in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout:
        pytest.skip("the system has a CUDA toolkit")
    found = json.loads(probe("doctor", "--json", only=[DRIVER], PYTHONPATH=path).stdout)
    assert found["cuda"].startswith("not in use: CUDA lacks libcurand.so.10,")


def test_int8_is_refused_on_cuda(probe, small_model, tmp_path):
    save_pictures(tmp_path / "a", 1)
    arguments = ["ingest", "a", "--model", small_model, "--precision", "int8", "--device", "cuda"]
    assert "--precision fp16" in probe(*arguments, status=1).stderr


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there is a driver")
def test_without_a_driver_cuda_is_refused_and_auto_says_nothing(cli, small_model, tmp_path):
    save_pictures(tmp_path / "a", 1)
    refusal = cli("ingest", "a", "--model", small_model, "--device", "cuda", status=1)
    assert "--device cuda was asked for" in refusal.err
    assert "Warning" not in cli("ingest", "a", "--model", small_model).err


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there is a driver")
def test_without_a_driver_cuda_is_refused_with_nothing_to_embed(cli, quick, tmp_path):
    save_pictures(tmp_path / "a", 1)
    quick.ingest("a")
    assert "--device cuda was asked for" in cli("ingest", "--device", "cuda", status=1).err


def test_many_cores_share_one_batch(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(32), raising=False)
    assert share_of_a_batch() == 4
    sizes, busy = [], threading.Lock()

    def double(rows):
        assert busy.acquire(blocking=False), "two batches are on the GPU at once"
        sizes.append(len(rows))
        time.sleep(0.02)
        busy.release()
        return 2 * rows

    with ThreadPoolExecutor(32) as cores:
        doubled = np.concatenate(list(cores.map(SharedBatches(double), np.split(np.arange(256), 64))))
        failing = SharedBatches(lambda rows: 1 / 0)
        attempts = [cores.submit(failing, np.arange(4)) for _ in range(8)]
    assert 4 < max(sizes) <= 64
    np.testing.assert_array_equal(doubled, 2 * np.arange(256))
    assert all(isinstance(attempt.exception(), ZeroDivisionError) for attempt in attempts)
