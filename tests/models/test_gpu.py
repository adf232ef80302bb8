"""These need a CUDA GPU, and nothing from the network."""

import numpy as np
import pytest
import torch
from helpers import class_folders, keys, random_clip, random_dinov2, save_pictures

import hvdb
from hvdb import registry
from hvdb.ports import Runtime
from hvdb_onnx.session import Session

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(random_clip(tmp_path_factory.mktemp("gpu") / "clip", image_size=256))


def test_doctor_finds_cuda(cli):
    assert cli("doctor", "--json").json["provider"] == "CUDAExecutionProvider"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_cuda_agrees_with_the_cpu(model, precision):
    pixels = (
        np.random.default_rng(0)
        .integers(0, 256, (70, 8, 8, 3), np.uint8)
        .repeat(32, axis=1)
        .repeat(32, axis=2)
    )
    cpu, gpu = (
        registry.open_encoder(model, Runtime("cpu")),
        registry.open_encoder(model, Runtime("cuda", precision)),
    )
    assert (cpu.embed_images(pixels) * gpu.embed_images(pixels)).sum(axis=1).min() > 0.999
    texts = ["a red car", "two dogs play in the snow"]
    assert (cpu.embed_texts(texts) * gpu.embed_texts(texts)).sum(axis=1).min() > 0.9999


def test_the_main_job(cli, model, tmp_path):
    paths = save_pictures(tmp_path / "a", 300)
    cli("ingest", "a", "--model", model, "--device", "cuda", "--precision", "fp16")
    cli("notion", "create", "--preset", "colors", "--device", "cuda")
    with hvdb.open("db", device="cpu") as photos:
        assert keys(photos.search(paths[7].read_bytes() + b"\0", notion="colors", rerank="none", k=1)) == [
            str(paths[7])
        ]


def test_batches_shrink_when_memory_runs_out(model, caplog):
    caplog.set_level("INFO", "hvdb")
    graph = registry.open_encoder(model, Runtime()).bundle / "image.onnx"
    pixels = np.random.default_rng(0).integers(0, 256, (512, 256, 256, 3), np.uint8)
    session = Session(graph, "cuda", {"pixels": pixels[:1]})
    others = torch.empty(torch.cuda.mem_get_info()[0] - (300 << 20), dtype=torch.uint8, device="cuda")
    tight = session.run(pixels=pixels)
    del others
    torch.cuda.empty_cache()
    assert "Out of memory" in caplog.text
    np.testing.assert_allclose(tight, Session(graph, "cpu").run(pixels=pixels), atol=2e-3)


def test_training_in_mixed_precision(tmp_path):
    backbone = str(random_dinov2(tmp_path / "backbone"))
    settings = hvdb.TrainSettings(
        backbone, size=28, dim=8, steps=60, lr=1e-3, batch=18, per_class=3, min_crop=0.8, chunk=7
    )
    report = hvdb.train(class_folders(tmp_path / "data", each=12), tmp_path / "out", settings, device="cuda")
    assert np.mean(report.losses[-5:]) < 0.7 * np.mean(report.losses[:5])
    assert (tmp_path / "out/manifest.json").exists()


def test_a_head_trains_alike_on_both(catalogue, db):
    catalogue.close()
    scores = []
    for device in ("cpu", "cuda"):
        with hvdb.open(db, device=device) as photos:
            scores.append(
                photos.train_notion(device, "color", settings=hvdb.HeadSettings(steps=30)).trained.map_at_r
            )
    assert scores[0] == pytest.approx(scores[1], abs=0.01)
