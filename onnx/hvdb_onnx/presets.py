"""The models that have a short name, and the spellings of all the others."""

import re
from dataclasses import dataclass
from pathlib import Path

from hvdb.errors import ModelError, suggest
from hvdb.files import absolute
from hvdb_onnx.bundle import MANIFEST

OPEN_CLIP_CONFIG = "open_clip_config.json"
TRANSFORMERS_CONFIG = "config.json"


@dataclass(frozen=True)
class Int8Tuning:
    """What was found, by measuring, to suit one model in int8. Other models go without."""

    exact_products: tuple[int, ...] = ()  # the positions of those that stay in fp32
    merging_blocks: tuple[int, ...] = ()  # the positions of those in which tokens are merged
    merging_loss: float = 0.0  # see `merge_tokens`: more is quicker, and less exact


@dataclass(frozen=True)
class Preset:
    source: str
    about: str
    licence: str
    download_mb: int
    languages: str = "English"
    revision: str | None = None  # the hub's commit
    int8: Int8Tuning = Int8Tuning()
    is_compact: bool = False  # its bundle stores the large weights in fp16


PRESETS = {
    "siglip2": Preset(
        source="hf:google/siglip2-base-patch16-224",
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        about="the default: SigLIP 2, ViT-B/16 at 224 px",
        licence="Apache-2.0",
        download_mb=1540,
        languages="many",
        # A third of the rounding error would come from the output of the first block's attention.
        int8=Int8Tuning(exact_products=(3,), merging_blocks=(3, 5, 7, 9), merging_loss=4e-4),
        is_compact=True,
    ),
    "clip": Preset(
        source="open_clip:ViT-B-32-256/datacomp_s34b_b86k",
        about="ViT-B/32 at 256 px: a third of the default's work",
        licence="MIT",
        download_mb=610,
    ),
    "clip-openai": Preset(
        source="open_clip:ViT-B-32-quickgelu/openai",
        revision="a6f597a30f7b82c51704746581f9a4e41421e878",
        about="OpenAI ViT-B/32, as in most collections",
        licence="MIT",
        download_mb=610,
    ),
    "clip-large": Preset(
        source="open_clip:ViT-L-14/datacomp_xl_s13b_b90k",
        about="ViT-L/14, for GPUs",
        licence="MIT",
        download_mb=1710,
    ),
    # Its two parts serve training as well, so hvdb.training.hub pins their revisions.
    "lite": Preset(
        source="lite",
        about="DINOv2-small with MiniLM: small and quick, with a narrow vocabulary",
        licence="Apache-2.0, fitted on data for research use",
        download_mb=180,
    ),
}


def preset_of(source: str) -> Preset | None:
    """The preset that has this source, if any."""
    return next((preset for preset in PRESETS.values() if preset.source == source), None)


def resolve(model: str) -> str:
    """The one spelling of a model's source: `lite`, `FAMILY:NAME` or an absolute path.

    Raises:
        ModelError: It names no model.
    """
    if model in PRESETS:
        return PRESETS[model].source
    if model == "open_clip:ViT-B-32/openai":
        return PRESETS["clip-openai"].source
    if re.fullmatch(r"open_clip:.+/.+|timm:.+", model):
        return model
    folder = Path(absolute(model.removeprefix("hf:")))
    markers = (MANIFEST, OPEN_CLIP_CONFIG, TRANSFORMERS_CONFIG)
    if any((folder / marker).is_file() for marker in markers):
        return str(folder)
    if re.fullmatch(r"hf:.+", model):
        return model
    if folder.is_dir():
        raise ModelError(
            f"{folder} has neither a bundle's {MANIFEST}, nor open_clip's {OPEN_CLIP_CONFIG}, "
            f"nor transformers' {TRANSFORMERS_CONFIG}."
        )
    hub_name = (
        f" For a model on Hugging Face, write hf:{model}." if re.fullmatch(r"[\w-]+/[\w.-]+", model) else ""
    )
    raise ModelError(
        f"Unknown model {model!r}.{hub_name or suggest(model, PRESETS)} "
        f"Use {', '.join(PRESETS)}, hf:NAME, open_clip:ARCH/TAG, timm:NAME or an existing folder."
    )
