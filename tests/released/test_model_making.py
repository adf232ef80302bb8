"""What `train` and `model align` give, on tiny models with random weights."""

import pytest
from helpers import picture
from released.shapes import Each, Maybe, check

import hvdb

CLASSES = ["hat", "shoe", "bag", "coat"]
TRAIN_SETTINGS = {
    "backbone": str,
    "geometry": str,
    "dim": int,
    "curvature": float,
    "clip_radius": float,
    "temperature": Maybe(float),
    "size": int,
    "min_crop": float,
    "batch": int,
    "per_class": int,
    "steps": int,
    "lr": Maybe(float),
    "head_lr": Maybe(float),
    "label": Maybe(str),
    "seed": int,
    "chunk": int,
    "eval_every": Maybe(int),
}
EVALUATION = {"step": int, "head": Each(float), "encoder": Each(float), "on_radius": float}
TRAIN_REPORT = {"settings": TRAIN_SETTINGS, "losses": [float], "evaluations": [EVALUATION]}


@pytest.fixture
def backbone(tmp_path):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=1, image_size=28, patch_size=14
    )
    Dinov2Model(config).save_pretrained(tmp_path / "backbone")
    return tmp_path / "backbone"


@pytest.fixture
def text_model(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CLASSES]
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
    )
    BertModel(config).save_pretrained(tmp_path / "text")
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(tmp_path / "text")
    return tmp_path / "text"


@pytest.fixture
def pictures(tmp_path):
    """A folder for each class, under `data`."""
    files = [tmp_path / f"data/{name}/{number}.png" for name in CLASSES for number in range(8)]
    for seed, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        picture(seed, (32, 32)).save(file)
    return files


def test_train(cli, backbone, pictures):
    sizes = ["--size", 28, "--dim", 4, "--batch", 8, "--per-class", 2, "--steps", 1]
    outcome = cli("train", "data", "--out", "model", "--backbone", backbone, *sizes, "--json")
    check(outcome.json, TRAIN_REPORT)
    settings = hvdb.TrainSettings(str(backbone), size=28, dim=4, batch=8, per_class=2, steps=2)
    check(hvdb.train("data", "model", settings, resume=True), TRAIN_REPORT, attributes=True)


def test_align(cli, backbone, text_model, pictures, tmp_path):
    rows = [f"{file},{file.parent.name}" for file in pictures]
    (tmp_path / "pairs.csv").write_text("\n".join(["path,caption", *rows]))
    models = ["--image", backbone, "--text", text_model, "--size", 28]
    answer = cli("model", "align", *models, "--pairs", "pairs.csv", "--out", "joined", "--json").json
    assert (answer["path"], answer["images"]) == ("joined", 32)
