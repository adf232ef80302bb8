"""The decisions around CUDA, with a stand-in for ONNX Runtime's GPU. test_gpu.py has the real thing."""

import ctypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from helpers import picture, save_pictures

from hvdb import registry
from hvdb.errors import ModelError
from hvdb.ports import Runtime
from hvdb_onnx.cuda import CUDA, cuda_problem

PICTURES = [picture(seed) for seed in range(8)]


@pytest.fixture
def gpu(monkeypatch):
    """Sessions that claim to be on CUDA. They run on the CPU, slowly, or raise `gpu.failure`."""
    gpu = SimpleNamespace(failure=None, batches=[], busy=threading.Lock())
    real_session, real_library = onnxruntime.InferenceSession, ctypes.CDLL

    class OnCuda(real_session):
        def get_providers(self):
            return [CUDA]

        def run(self, outputs, inputs):
            if gpu.failure:
                raise RuntimeError(gpu.failure)
            assert gpu.busy.acquire(blocking=False), "two batches are on the GPU at once"
            gpu.batches.append(len(next(iter(inputs.values()))))
            time.sleep(0.02)
            gpu.busy.release()
            return super().run(outputs, inputs)

    def start(graph, options, providers, **more):
        kind = OnCuda if CUDA in providers[0] else real_session
        return kind(graph, options, providers=["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "InferenceSession", start)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(
        ctypes,
        "CDLL",
        lambda name, *more, **named: name if "cuda" in str(name) else real_library(name, *more, **named),
    )
    return gpu


def test_auto_takes_fp16_where_cuda_works(small_model, gpu):
    assert registry.open_encoder(small_model, Runtime()).best_precision(PICTURES) == "fp16"


def test_a_session_that_starts_and_cannot_run_does_not_count(cli, small_model, gpu, caplog):
    gpu.failure = "cuDNN is unavailable"
    encoder = registry.open_encoder(small_model, Runtime())
    assert encoder.best_precision(PICTURES) == "int8"
    assert encoder.embed_texts(["a red car"]).shape == (1, 32)
    assert "Running on the CPU, since CUDA does not work: cuDNN is unavailable" in caplog.text
    with pytest.raises(ModelError, match="cuDNN is unavailable"):
        registry.open_encoder(small_model, Runtime("cuda")).embed_texts(["a red car"])
    assert cli("doctor", "--json").json["cuda"] == "not in use: cuDNN is unavailable"


def test_many_cores_share_one_batch(small_model, gpu, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(32), raising=False)
    encoder = registry.open_encoder(small_model, Runtime("cuda", bulk=True))
    assert encoder.batch_size == 4
    pixels = np.stack([encoder.prepare(picture(seed)) for seed in range(256)])
    with ThreadPoolExecutor(32) as cores:
        embedded = np.concatenate(list(cores.map(encoder.embed_images, np.split(pixels, 64))))
    assert 4 < max(gpu.batches) <= 64
    expected = registry.open_encoder(small_model, Runtime("cpu")).embed_images(pixels)
    np.testing.assert_allclose(embedded, expected, atol=1e-5)
    gpu.failure = "the device was lost"
    with ThreadPoolExecutor(8) as cores:
        attempts = [cores.submit(encoder.embed_images, pixels[:4]) for _ in range(8)]
    assert all("the device was lost" in str(attempt.exception()) for attempt in attempts)


def test_int8_never_runs_on_cuda(cli, small_model, gpu, tmp_path):
    save_pictures(tmp_path / "a", 2)
    arguments = ["ingest", "a", "--model", small_model, "--precision", "int8"]
    assert "--precision fp16" in cli(*arguments, "--device", "cuda", status=1).err
    assert cli(*arguments, "--json").json["added"] == 2
    assert gpu.batches == []


@pytest.mark.skipif(not cuda_problem(), reason="there is a GPU")
def test_cuda_fails_clearly_without_a_gpu(cli, small_model, tmp_path):
    save_pictures(tmp_path / "a", 1)
    outcome = cli("ingest", "a", "--model", small_model, "--device", "cuda", status=1)
    assert "--device cuda was asked for" in outcome.err
