"""Joining an image model and a text model by ridge regression on captioned images."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from more_itertools import chunked
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import normalize

from hvdb import progress, registry
from hvdb.catalogue.table import PATH_COLUMNS, read_table
from hvdb.errors import ImageError, InputError
from hvdb.files import StrPath, require_vacant, staged_folder
from hvdb.media import decode
from hvdb.ports import Device
from hvdb.training import hub
from hvdb.training.backbones import Backbone, load_backbone
from hvdb.training.devices import torch_device
from hvdb.training.towers import Normalize, TextTower, Towers, tensor_digest

MATRIX_FILE = "alignment.safetensors"
_RIDGE_PER_IMAGE = 0.3
_CAPTION_COLUMNS = ("caption", "text", "description")


class SentenceModel(nn.Module):
    """A transformer's mean-pooled unit embedding, less a centre."""

    centre: Tensor

    def __init__(self, name: str) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        with hub.loading(name):
            folder = hub.fetch(name, "tokenizer.json", "tokenizer_config.json")
            self.network: Any = AutoModel.from_pretrained(folder, dtype=torch.float32)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self.source, self.digest = name, hub.weights_digest(folder)
        self.context_length = min(256, self.tokenizer.model_max_length)
        self.register_buffer("centre", torch.zeros(self.network.config.hidden_size))
        self.eval()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        tokens = self.network(input_ids=ids, attention_mask=mask).last_hidden_state
        return normalize(normalize((tokens * mask[..., None]).sum(1), dim=-1) - self.centre, dim=-1)

    def embed(self, texts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer(
            list(texts), padding=True, truncation=True, max_length=self.context_length, return_tensors="pt"
        ).to(self.centre.device)
        return self.forward(tokens["input_ids"], tokens["attention_mask"])


class _AlignedImages(nn.Module):
    def __init__(self, backbone: Backbone, fit: dict[str, Tensor]) -> None:
        super().__init__()
        self.backbone = backbone
        self.mean = nn.Parameter(fit["feature_mean"])
        self.matrix = nn.Parameter(fit["matrix"].float() / fit["feature_std"][:, None])

    def forward(self, pixels: Tensor) -> Tensor:
        return normalize((self.backbone.layered(pixels) - self.mean) @ self.matrix, dim=-1)


def aligned_towers(source: str, backbone: Backbone, sentences: SentenceModel, matrix_file: Path) -> Towers:
    fit = load_file(matrix_file)
    sentences.centre = fit["text_mean"]
    tokenizer = sentences.tokenizer
    return Towers(
        source=source,
        licence=f"the terms of {backbone.source}, {sentences.source} and the captioned images",
        weights_digest=backbone.digest + sentences.digest + tensor_digest(fit.values()),
        preprocess=backbone.preprocess,
        image=_AlignedImages(backbone, fit),
        text=TextTower(
            sentences,
            sentences.embed,
            tokenizer.backend_tokenizer,
            sentences.context_length,
            tokenizer.pad_token_id,
        ),
    )


@torch.no_grad()
def align(
    image: str, text: str, pairs: StrPath, out: StrPath, *, size: int = 112, device: Device = "auto"
) -> int:
    """Give an image model a text side, by fitting a matrix on captioned images.

    Args:
        image: The image backbone's name or folder.
        text: The sentence model's name or folder.
        pairs: A table of image paths and captions.
        out: A new folder for the model.
        size: The side of the images that the backbone sees, in pixels.
        device: "auto", "cpu" or "cuda".

    Returns:
        The number of images that were used.

    Raises:
        InputError: The table cannot be used, or `out` is not empty.
        ModelError: A model cannot be fetched or exported.
    """
    out = require_vacant(out)
    captions = read_captions(pairs)
    where = torch_device(device)
    backbone, sentences = load_backbone(image, size).to(where), SentenceModel(text).to(where)
    features, targets = _embed_pairs(captions, backbone, sentences, where)
    with staged_folder(out) as staging:
        (staging / MATRIX_FILE).write_bytes(save(fit_ridge(features, targets)))
        towers = aligned_towers(str(out), backbone.cpu(), sentences.cpu(), staging / MATRIX_FILE)
        registry.exporter()(towers, staging)
    return len(features)


def read_captions(pairs: StrPath) -> dict[str, list[str]]:
    table = read_table(pairs, PATH_COLUMNS + _CAPTION_COLUMNS)
    paths, texts = table.paths(table.require(PATH_COLUMNS)), table.values(table.require(_CAPTION_COLUMNS))
    captions = defaultdict(list)
    for path, caption in zip(paths, texts, strict=True):
        if path and caption:
            captions[path].append(caption)
    return captions


def fit_ridge(features: Tensor, targets: Tensor) -> dict[str, Tensor]:
    mean, std = features.mean(0), features.std(0).clamp_min(1e-6)
    inputs, text_mean = ((features - mean) / std).double(), targets.mean(0)
    penalty = _RIDGE_PER_IMAGE * len(inputs) * torch.eye(inputs.shape[1])
    matrix = torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ (targets - text_mean).double())
    # Only directions matter, so the matrix is scaled into the range where float16 is precise.
    matrix = (matrix / matrix.abs().max()).half().contiguous()
    return {"matrix": matrix, "feature_mean": mean, "feature_std": std, "text_mean": text_mean}


def _embed_pairs(
    captions: dict[str, list[str]], backbone: Backbone, sentences: SentenceModel, device: torch.device
) -> tuple[Tensor, Tensor]:
    preprocess, to_input = backbone.preprocess, Normalize(backbone.preprocess).to(device)
    features, targets = [], []
    with progress.task("Embedding pairs", len(captions)) as advance:
        for paths in chunked(captions, 32):
            pixels = {}
            for path in paths:
                try:
                    pixels[path] = preprocess(decode(path, preprocess.resize).image)
                except ImageError as error:
                    progress.log.warning("Skipped %s: %s", os.path.relpath(path), error)
            if pixels:
                batch = torch.from_numpy(np.stack(list(pixels.values()))).to(device)
                features.append(backbone.layered(to_input(batch)).cpu())
                embedded = sentences.embed([caption for path in pixels for caption in captions[path]]).cpu()
                each_image = embedded.split([len(captions[path]) for path in pixels])
                targets += [normalize(own.mean(0), dim=0) for own in each_image]
            advance(len(paths))
    if len(targets) < 2:
        raise InputError("Aligning needs at least two readable images with captions; thousands work well.")
    return torch.cat(features), torch.stack(targets)
