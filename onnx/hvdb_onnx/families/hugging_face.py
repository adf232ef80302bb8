"""`hf:NAME`: what the checkpoints of transformers have in common."""

import json
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Resampling
from torch.nn.functional import normalize

from hvdb.errors import ModelError
from hvdb.media import Preprocess
from hvdb.training import hub
from hvdb.training.towers import Towers
from hvdb_onnx.families import clip, siglip
from hvdb_onnx.presets import TRANSFORMERS_CONFIG, preset_of

_FAMILIES = {"clip": clip, "siglip": siglip}  # by the configuration's model_type
_PROCESSOR_FILES = (
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "tokenizer.model",
    "spiece.model",
    "vocab.json",
    "merges.txt",
)


def load_towers(source: str) -> Towers:
    """`source` is `hf:NAME`, `hf:NAME@REVISION`, or a folder as transformers saves it."""
    from transformers import AutoModel, AutoProcessor

    preset = preset_of(source)
    name, revision = source, None
    if source.startswith("hf:"):
        name, _, revision = source.removeprefix("hf:").partition("@")
    snapshot = hub.fetch_files(
        name, TRANSFORMERS_CONFIG, revision=revision or (preset.revision if preset else None)
    )
    family = _family(source, snapshot)  # before the large download
    folder = hub.fetch(name, *_PROCESSOR_FILES, revision=snapshot.name)
    model, report = AutoModel.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    if report["missing_keys"]:  # which transformers would fill at random
        raise ModelError(f"The weights of {source} lack {min(report['missing_keys'])}.")
    processor = AutoProcessor.from_pretrained(folder)
    return Towers(
        source=source,
        licence=preset.licence if preset else "see the checkpoint's model card",
        weights_digest=hub.weights_digest(folder),
        preprocess=_preprocess(processor.image_processor, model.config.vision_config.image_size),
        image=family.Images(model.eval()),
        image_reference=lambda pixels: normalize(model.get_image_features(pixels).pooler_output, dim=-1),
        text=family.text_tower(model, processor.tokenizer, folder),
    )


def _family(source: str, folder: Path) -> Any:
    kind = json.loads((folder / TRANSFORMERS_CONFIG).read_bytes()).get("model_type")
    if kind not in _FAMILIES:
        raise ModelError(
            f"{source} is a model of the type {kind!r}. Of transformers' models, hvdb takes CLIP, "
            "and SigLIP and SigLIP 2 at a fixed resolution."
        )
    return _FAMILIES[kind]


def _preprocess(processor: Any, side: int) -> Preprocess:
    shortest_side = processor.size.get("shortest_edge")
    return Preprocess(
        size=side,
        resize=shortest_side or side,
        mean=tuple(processor.image_mean),
        std=tuple(processor.image_std),
        mode="shortest" if shortest_side else "squash",
        interpolation=Resampling(processor.resample).name.lower(),
    )
