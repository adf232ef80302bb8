"""Bundles against the libraries that they come from."""

import hashlib
import json
import os
import shutil
import subprocess

import numpy as np
import open_clip
import pytest
import torch
from helpers import HVDB, picture, random_clip, random_dinov2, save_pictures
from models.references import (
    assert_matches_transformers,
    embed_files,
    export_or_skip,
    random_hf_clip,
    random_siglip,
)
from PIL import Image

import hvdb
from hvdb import registry
from hvdb.arrays import unit
from hvdb.errors import ModelError
from hvdb.media import Preprocess
from hvdb.ports import Runtime
from hvdb.training import hub
from hvdb.training.alignment import fit_ridge
from hvdb.training.towers import Towers
from hvdb_onnx import Manifest, models
from hvdb_onnx.families import load_towers
from hvdb_onnx.presets import resolve

pytestmark = pytest.mark.usefixtures("scratch_cache")

TEXTS = [
    "a red car",
    "",
    "It's 42°C — naïve CAFÉ!",
    "cafÃ© &amp;amp; “quotes”",
    "猫 🐈",
    "tab\tand\nline",
    "word " * 200,
]


def assert_matches_open_clip(model_name, reference_name, paths, **options):
    model, _, preprocess = open_clip.create_model_and_transforms(reference_name, **options)
    with torch.no_grad():
        images = (
            model.eval().encode_image(torch.stack([preprocess(Image.open(path)) for path in paths])).numpy()
        )
        texts = model.encode_text(open_clip.get_tokenizer(reference_name)(TEXTS)).numpy()
    encoder = registry.open_encoder(model_name, Runtime("cpu"))
    assert (embed_files(encoder, paths) * unit(images)).sum(axis=1).min() >= 0.999
    assert (encoder.embed_texts(TEXTS) * unit(texts)).sum(axis=1).min() >= 0.9999
    assert encoder.embed_texts(TEXTS[:1])[0] @ unit(texts)[0] >= 0.9999
    assert unit(images)[0] @ unit(images)[-1] < 0.99  # or the bounds above would prove nothing


@pytest.mark.parametrize("activation", ["gelu", "quickgelu"])
def test_clip_path_matches_open_clip(clips, activation, demo_photos, tmp_path):
    for seed, size in enumerate([(1203, 801), (50, 131), (64, 64)]):
        picture(seed, size).save(tmp_path / f"{seed}.jpg")
    paths = [demo_photos / "cat-red.jpg", *tmp_path.glob("*.jpg"), demo_photos / "coins-blue.jpg"]
    assert_matches_open_clip(str(clips[activation]), f"local-dir:{clips[activation]}", paths)


@pytest.mark.parametrize("name", ["clip", "clip-openai"])
def test_real_clip_weights(name, demo_photos, tmp_path):
    architecture, _, tag = resolve(name).removeprefix("open_clip:").partition("/")
    fingerprint = Manifest.read(export_or_skip(name)).fingerprint
    if name == "clip-openai":  # as the first release wrote it
        assert fingerprint == "5957fc1826d5eeb33b2c60fbbc608277"
    assert_matches_open_clip(name, architecture, sorted(demo_photos.iterdir())[::7], pretrained=tag)
    with hvdb.open(tmp_path, model=name) as photos:
        photos.ingest(demo_photos)
        assert "cat-" in photos.search(text="a photo of a cat")[0].path


def test_presets_name_real_checkpoints():
    for name in ("clip", "clip-openai", "clip-large"):
        architecture, _, tag = resolve(name).removeprefix("open_clip:").partition("/")
        quick_gelu = open_clip.get_pretrained_cfg(architecture, tag).get("quick_gelu", False)
        assert (
            quick_gelu
            == open_clip.get_model_config(architecture).get("quick_gelu", False)
            == (name == "clip-openai")
        )


@pytest.mark.parametrize("mode", ["shortest", "longest", "squash"])
def test_preprocessing_matches_open_clip(mode):
    reference = open_clip.image_transform(32, False, (0, 0, 0), (1, 1, 1), resize_mode=mode)
    for seed, size in enumerate([(33, 32), (101, 47), (20, 77), (640, 481)]):
        ours = Preprocess(32, 32, (0,) * 3, (1,) * 3, mode)(picture(seed, size))
        assert np.abs(ours - 255 * reference(picture(seed, size)).permute(1, 2, 0).numpy()).max() <= 2.01


def test_fingerprint_follows_the_weights_and_not_the_place(clips, tmp_path):
    sources = [
        clips["gelu"],
        shutil.copytree(clips["gelu"], tmp_path / "moved"),
        clips["quickgelu"],
        random_clip(tmp_path / "other", seed=1),
    ]
    original, moved, *others = (load_towers(str(source)).fingerprint for source in sources)
    assert original == moved
    assert len({original, *others}) == 3


def test_an_open_clip_fingerprint_is_the_one_that_the_first_release_wrote(clips):
    weights = hashlib.sha256((clips["quickgelu"] / "open_clip_model.safetensors").read_bytes()).hexdigest()
    recipe = (
        f'["{weights}+quickgelu", {{"fill": 0, "interpolation": "bicubic", '
        '"mean": [0.48145466, 0.4578275, 0.40821073], "mode": "shortest", "resize": 64, "size": 64, '
        '"std": [0.26862954, 0.26130258, 0.27577711]}, null]'
    )
    assert (
        load_towers(str(clips["quickgelu"])).fingerprint == hashlib.sha256(recipe.encode()).hexdigest()[:32]
    )


@pytest.mark.parametrize("make", [random_hf_clip, random_siglip])
def test_a_transformers_checkpoint_matches_transformers(make, demo_photos, tmp_path):
    folder = make(tmp_path / "model")
    picture(0, (120, 80)).save(tmp_path / "wide.png")
    assert_matches_transformers(
        f"hf:{folder}", folder, [tmp_path / "wide.png", demo_photos / "cat-red.jpg"], TEXTS
    )


def test_other_kinds_of_checkpoint_are_refused(cli, tmp_path):
    assert "of the type 'dinov2'" in cli("model", "export", random_dinov2(tmp_path / "dino"), status=1).err
    assert "write hf:google/siglip" in cli("model", "export", "google/siglip", status=1).err


def test_another_model_of_the_same_width_is_refused(clips, cli, tmp_path):
    save_pictures(tmp_path / "a", 3)
    cli("ingest", "a", "--model", clips["gelu"])
    assert "another model" in cli("ingest", "a", "--model", clips["quickgelu"], status=1).err
    cli("notion", "create", "--preset", "colors", "--out", "colors.notion")
    cli("ingest", "a", "--model", clips["quickgelu"], "-c", "second")
    assert "was made for" in cli("notion", "import", "colors.notion", "-c", "second", status=1).err
    cli("model", "export", clips["gelu"], "--out", "bundle")
    assert cli("ingest", "a", "--model", "bundle", "--json").json["unchanged"] == 3
    assert str(clips["gelu"]) in cli("model", "list").out


def test_an_export_that_differs_is_never_used(tmp_path):
    towers = Towers(
        "x", "", "", Preprocess(4, 4, (0.5,) * 3, (1,) * 3), torch.nn.Flatten(), lambda x: 1.01 * x.flatten(1)
    )
    with pytest.raises(ModelError, match="differs from PyTorch"):
        registry.exporter()(towers, tmp_path)
    assert not (tmp_path / "manifest.json").exists()


def test_missing_weights_are_an_error_and_not_a_random_model(clips, tmp_path):
    shutil.copy(clips["gelu"] / "open_clip_config.json", tmp_path)
    with pytest.raises(ModelError, match="has no weights"):
        models.export_model(str(tmp_path))


def test_a_failed_download_names_the_alternatives(db, tmp_path):
    save_pictures(tmp_path / "a", 1)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = subprocess.run([*HVDB, "ingest", "a"], env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert "--model lite" in done.stderr
    assert "--model FOLDER" in done.stderr
    assert "1,540 MB" in done.stderr
    assert len(done.stderr.splitlines()) == 3
    assert not db.exists()


def test_timm_backbone_has_no_text_side(cli, demo_photos):
    import timm

    cli("ingest", *demo_photos.glob("c*-red.jpg"), "--model", "timm:resnet18.a1_in1k")
    assert "no text side" in cli("notion", "create", "--preset", "colors", status=1).err
    assert "no text side" in cli("search", "--text", "cat", status=1).err
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(
        **{**timm.data.resolve_model_data_config(network), "crop_pct": 1.0}
    )
    expected = network(transform(Image.open(demo_photos / "cat-red.jpg"))[None]).detach().numpy()[0]
    with hvdb.open(os.environ["HVDB_DB"]) as photos:
        best = photos.search(expected)[0]
    assert best.path.endswith("cat-red.jpg")
    assert best.score > 0.999


def test_ridge_matches_scikit_learn():
    from sklearn.linear_model import Ridge

    generator = torch.Generator().manual_seed(0)
    features, targets = (
        3 * torch.randn(50, 6, generator=generator) + 1,
        torch.randn(50, 4, generator=generator),
    )
    expected = (
        Ridge(alpha=15)
        .fit(((features - features.mean(0)) / features.std(0)).numpy(), targets.numpy())
        .coef_.T
    )
    np.testing.assert_allclose(
        fit_ridge(features, targets)["matrix"], expected / np.abs(expected).max(), atol=1e-3
    )


def test_align_makes_a_bundle_that_finds_images_by_text(cli, demo_photos, tmp_path):
    rows = [f"{path},a {path.stem.split('-')[1]} thing" for path in demo_photos.iterdir()]
    (tmp_path / "pairs.csv").write_text("\n".join(["Path,Caption", *rows, "missing.jpg,nothing"]))
    image_model = random_dinov2(tmp_path / "dino")
    done = cli(
        "model",
        "align",
        "--image",
        image_model,
        "--text",
        hub.MINILM,
        "--pairs",
        "pairs.csv",
        "--out",
        "joined",
        "--size",
        28,
    )
    assert "Skipped missing.jpg" in done.err
    assert json.loads((tmp_path / "joined/manifest.json").read_text())["dim"] == 384
    cli("ingest", demo_photos, "--model", "joined")
    assert all(
        "-green" in path for path in cli("search", "--text", "a green thing", "-k", 4, "--paths").out.split()
    )
