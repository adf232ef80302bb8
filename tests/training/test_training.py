"""`hvdb train`, on a small backbone with random weights."""

import json
import math
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import timm
import torch
from helpers import class_folders, random_dinov2
from safetensors.torch import load_file
from scipy.io import savemat

import hvdb
from hvdb.errors import InputError, ModelError, TrainingError
from hvdb.geometry import ball
from hvdb.training.backbones import PRESETS, load_backbone
from hvdb.training.ball import pairwise_distance
from hvdb.training.datasets import load_dataset
from hvdb.training.devices import torch_device
from hvdb.training.learner import Learner
from hvdb.training.metric import ClassSampler, Head, pairwise_cross_entropy
from hvdb.training.ranks import Ranks


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("classes"), classes=6, each=12)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    backbone = str(random_dinov2(tmp_path_factory.mktemp("backbone")))
    return hvdb.TrainSettings(
        backbone, size=28, dim=8, steps=40, eval_every=20, lr=1e-3, batch=18, per_class=3, min_crop=0.8
    )


@pytest.fixture(scope="module")
def trained(data, settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    return out, hvdb.train(data, out, settings, device="cpu")


@pytest.mark.parametrize(("curvature", "temperature"), [(0.1, 0.2), (None, 0.1)])
def test_the_loss_matches_a_plain_loop(curvature, temperature):
    points = Head(6, 4, curvature)(torch.randn(15, 6, generator=torch.Generator().manual_seed(0))).detach()
    x = points.double().numpy()

    def weight(i, j):
        if curvature:
            distance = (
                2
                / curvature**0.5
                * math.atanh(curvature**0.5 * np.linalg.norm(ball.mobius_add(-x[i], x[j], curvature)))
            )
        else:
            distance = 2 - 2 * x[i] @ x[j]
        return math.exp(-distance / temperature)

    expected = 0
    for first, second in permutations([range(5), range(5, 10), range(10, 15)], 2):
        pairs = zip(first, second, strict=True)
        expected += np.mean(
            [
                -math.log(weight(i, j) / sum(weight(i, k) for k in [*first, *second] if k != i))
                for i, j in pairs
            ]
        )
    assert pairwise_cross_entropy(points, 3, curvature).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("curvature", "expected"), [(0.1, 93.0596), (None, 45.3899)])
def test_the_loss_and_the_distance_are_those_of_the_authors_code(curvature, expected):
    """The figures are from htdt/hyp_metric at c89de04. Its `--t 0.1` on the sphere is 0.2 here."""
    head = Head(4, 4, curvature)
    head.linear = torch.nn.Identity()
    points = head(torch.tensor(2 * np.sin(np.arange(60.0) ** 2).reshape(15, 4), dtype=torch.float32))
    assert pairwise_cross_entropy(points, 3, curvature, 0.2).item() == pytest.approx(expected, rel=1e-4)
    if curvature:
        distances = pairwise_distance(points[:1], points[1:4], curvature)
        assert distances.tolist() == [pytest.approx([6.9128, 6.9293, 9.0051], rel=1e-4)]


def test_a_short_run_is_scored_at_its_ends_only(data, settings, tmp_path):
    short = replace(settings, steps=3, eval_every=None)
    assert [each.step for each in hvdb.train(data, tmp_path, short, device="cpu").evaluations] == [0, 3]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_gpu_that_cannot_take_a_step_is_not_trusted(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # as it is for a card that is too old
    assert torch_device("auto").type == "cpu"
    assert "Running on the CPU, since PyTorch cannot use the GPU" in caplog.text
    with pytest.raises(ModelError, match="--device cuda was asked for, but PyTorch cannot use the GPU"):
        torch_device("cuda")


def test_the_sampler(caplog):
    labels = np.array([*"aaaabbbbccccdd", "lone"])
    rows = ClassSampler(labels, batch=10, per_class=3, seed=0)(step=5).reshape(3, 3)
    assert (labels[rows] == labels[rows[0]]).all()
    assert len(set(labels[rows[0]]) - {"lone"}) == 3
    assert (rows[0] != rows[1]).all()
    assert "one image each, such as 'lone'" in caplog.text


def test_cached_gradients_equal_the_full_batch(settings):
    learner = Learner(
        load_backbone(settings.backbone, 28), Head(32, 8, 0.1), torch.device("cpu"), Ranks(), 1, 1
    )
    pixels = torch.randint(
        256, (12, 28, 28, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    loss_of = partial(pairwise_cross_entropy, per_class=2, curvature=0.1)
    loss_of(learner(pixels)).backward()
    expected = {name: each.grad.clone() for name, each in learner.named_parameters() if each.grad is not None}
    assert not any("patch_embeddings" in name for name in expected)
    for chunk in (5, 12):
        learner.backward(pixels, 12, loss_of, chunk)
        torch.testing.assert_close(
            {name: learner.get_parameter(name).grad for name in expected}, expected, atol=1e-4, rtol=1e-3
        )


def test_a_folder_named_without_a_slash_is_no_timm_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_dinov2(tmp_path / "mine")
    assert load_backbone("mine", 28).digest == load_backbone(str(tmp_path / "mine"), 28).digest


def test_the_papers_backbones_exist_and_timm_vits_load(tmp_path):
    from timm.models._hub import save_for_hf

    assert all(
        timm.get_pretrained_cfg(name[5:]).hf_hub_id for name in PRESETS.values() if name.startswith("timm:")
    )
    save_for_hf(
        timm.create_model("deit_tiny_distilled_patch16_224.fb_in1k"), tmp_path, safe_serialization=True
    )
    backbone = load_backbone(f"timm:local-dir:{tmp_path}", 32)
    backbone.freeze_patch_embedding()
    pixels = torch.zeros(2, 3, 32, 32)
    assert (backbone(pixels).shape, backbone.layered(pixels).shape) == ((2, 192), (2, 768))
    assert not backbone.network.patch_embed.proj.weight.requires_grad


def test_training_learns_and_its_bundle_searches_the_ball(trained, data, cli, tmp_path):
    out, report = trained
    assert np.mean(report.losses[-5:]) < 0.7 * np.mean(report.losses[:5])
    assert report.evaluations[-1].head[1] > report.evaluations[0].encoder[1]
    assert (out / "curve.png").exists()
    dataset = load_dataset(data)
    cli("ingest", *dataset.paths[dataset.splits == "test"], "--model", out)
    assert cli("info", "--json").json["geometry"] == "hyperbolic"
    (plain,) = cli("eval", "--label", "folder", "--json").json["results"]
    assert plain["precision_at_1"] == pytest.approx(report.evaluations[-1].head[1])
    assert all(hit["score"] < 0 for hit in cli("search", dataset.paths[0], "--json").json["hits"][1:])
    cli("plot", "--label", "folder")
    assert "no text side" in cli("notion", "create", "--preset", "colors", status=1).err


def test_a_nan_keeps_the_checkpoint_and_resuming_matches_one_run(trained, data, settings, tmp_path):
    with pytest.raises(TrainingError, match="NaN at step"):
        hvdb.train(data, tmp_path, replace(settings, lr=1e30), device="cpu")
    assert all(each.isfinite().all() for each in load_file(tmp_path / "checkpoint.safetensors").values())
    with pytest.raises(InputError, match="--resume"):
        hvdb.train(data, tmp_path, settings, device="cpu")
    with pytest.raises(InputError, match="began with --dim 8"):
        hvdb.train(data, tmp_path, replace(settings, dim=9), resume=True, device="cpu")
    hvdb.train(data, tmp_path, replace(settings, steps=7), resume=True, device="cpu")
    assert hvdb.train(data, tmp_path, settings, resume=True, device="cpu").losses == pytest.approx(
        trained[1].losses, rel=1e-4
    )


def test_two_processes_train_as_one(trained, data, settings, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    flags = "--size 28 --dim 8 --steps 5 --lr 1e-3 --batch 18 --per-class 3 --min-crop 0.8"
    flags += " --chunk 4 --device cpu --json"
    command = [
        *torchrun,
        "-m",
        "hvdb_cli",
        "train",
        data,
        "--out",
        tmp_path,
        "--backbone",
        settings.backbone,
        *flags.split(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["losses"] == pytest.approx(trained[1].losses[:5], rel=1e-3)


def test_too_few_classes_and_a_bad_image(cli, data, settings, tmp_path):
    shutil.copytree(data / "class0", tmp_path / "few/only")
    (tmp_path / "few/other").mkdir()
    (tmp_path / "few/other/bad.jpg").write_text("x")
    message = cli("train", "few", "--out", "out", "--backbone", settings.backbone, status=1).err
    assert "bad.jpg: not an image" in message
    assert "at least 2 classes" in message


def write_cub(root):
    (root / "images.txt").write_text("1 100.A/a.jpg\n2 101.B/b.jpg\n")
    (root / "image_class_labels.txt").write_text("1 100\n2 101\n")
    return [("images/100.A/a.jpg", "100", "train"), ("images/101.B/b.jpg", "101", "test")]


def write_cars(root):
    rows = np.array(
        [("car_ims/1.jpg", 98, 1), ("car_ims/2.jpg", 99, 0)],
        [("relative_im_path", "O"), ("class", "O"), ("test", "O")],
    )
    savemat(root / "cars_annos.mat", {"annotations": rows})
    return [("car_ims/1.jpg", "98", "train"), ("car_ims/2.jpg", "99", "test")]


def write_online_products(root):
    for split, row in {"train": "1 1 1 bike/a.JPG", "test": "2 11319 1 bike/b.JPG"}.items():
        (root / f"Ebay_{split}.txt").write_text(f"image_id class_id super_class_id path\n{row}\n")
    return [("bike/a.JPG", "1", "train"), ("bike/b.JPG", "11319", "test")]


def write_in_shop(root):
    (root / "Eval").mkdir()
    rows = [("img/a.jpg", "id_1", "train"), ("img/b.jpg", "id_2", "query"), ("img/c.jpg", "id_2", "gallery")]
    (root / "Eval/list_eval_partition.txt").write_text(
        "3\nimage_name item_id status\n" + "\r\n".join(map("   ".join, rows))
    )
    return rows


@pytest.mark.parametrize(
    ("write", "steps"),
    [(write_cub, 200), (write_cars, 600), (write_online_products, 25_000), (write_in_shop, 2200)],
)
def test_benchmarks_as_they_are_distributed(tmp_path, write, steps):
    expected = [(str(tmp_path / path), label, split) for path, label, split in write(tmp_path)]
    dataset = load_dataset(tmp_path)
    assert list(zip(dataset.paths, dataset.labels, dataset.splits, strict=True)) == expected
    assert dataset.recipe.steps == steps


def test_a_csv_without_a_split_holds_out_whole_classes(tmp_path):
    (tmp_path / "d.csv").write_text("Path;Class\n" + "\n".join(f"x\\{n}.jpg;c{n % 40}" for n in range(200)))
    dataset = load_dataset(tmp_path / "d.csv")
    train, test = (set(dataset.labels[dataset.splits == split]) for split in ("train", "test"))
    assert (len(train), len(test), dataset.paths[0]) == (30, 10, str(tmp_path / "x/0.jpg"))
