"""Model names, and the cache of exported bundles."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from hvdb import progress
from hvdb.errors import ModelError, suggest
from hvdb.files import absolute, cache_root, make_own_folder, require_vacant, staged_folder
from hvdb_onnx.bundle import MANIFEST, Manifest

OPEN_CLIP_CONFIG = "open_clip_config.json"


@dataclass(frozen=True)
class Preset:
    source: str
    about: str


@dataclass(frozen=True)
class Listed:
    name: str
    source: str
    about: str
    bundle: str | None  # once it is exported


PRESETS = {
    "clip": Preset("open_clip:ViT-B-32-256/datacomp_s34b_b86k", "the default: ViT-B/32 at 256 px"),
    "clip-openai": Preset("open_clip:ViT-B-32-quickgelu/openai", "OpenAI ViT-B/32, as in most collections"),
    "clip-large": Preset("open_clip:ViT-L-14/datacomp_xl_s13b_b90k", "ViT-L/14, for GPUs"),
    "lite": Preset("lite", "DINOv2-small with MiniLM: small and quick, with a narrow vocabulary"),
}


def resolve(model: str) -> str:
    """The one spelling of a model's source."""
    if model in PRESETS:
        return PRESETS[model].source
    if model == "open_clip:ViT-B-32/openai":
        return PRESETS["clip-openai"].source
    if re.fullmatch(r"open_clip:.+/.+|timm:.+", model):
        return model
    folder = Path(absolute(model))
    if (folder / MANIFEST).is_file() or (folder / OPEN_CLIP_CONFIG).is_file():
        return str(folder)
    if folder.is_dir():
        raise ModelError(f"{folder} has neither a bundle's {MANIFEST} nor open_clip's {OPEN_CLIP_CONFIG}.")
    raise ModelError(
        f"Unknown model {model!r}.{suggest(model, PRESETS)} "
        f"Use {', '.join(PRESETS)}, open_clip:ARCH/TAG, timm:NAME or an existing folder."
    )


def models_folder() -> Path:
    return cache_root() / "models"


def bundle_folder(source: str) -> Path:
    """Where the source's bundle is, or will be."""
    identity = source
    if os.path.isabs(source):
        if Path(source, MANIFEST).is_file():
            return Path(source)
        # A checkpoint that is written over must not be served from the old export.
        files = sorted(file for file in Path(source).iterdir() if file.is_file())
        identity += repr([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    label = re.sub(r"[^\w.-]+", "-", source, flags=re.ASCII).strip("-.")[-60:]
    return models_folder() / f"{label}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]}"


def ensure_bundle(source: str) -> Path:
    """The source's bundle, exported now if this is its first use."""
    folder = bundle_folder(source)
    if not (folder / MANIFEST).exists():
        from filelock import FileLock

        make_own_folder(folder.parent)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not (folder / MANIFEST).exists():
                progress.log.info("First use of %s: fetching it and exporting it to ONNX.", source)
                with progress.task("Loading PyTorch and the weights"):
                    from hvdb_onnx.export import export_bundle
                    from hvdb_onnx.sources import load_towers

                    towers = load_towers(source)
                with staged_folder(folder) as staging:
                    export_bundle(towers, staging)
    return folder


def export_model(model: str, out: Path | None = None) -> Path:
    """The model's bundle in the cache, or a copy of it in `out`."""
    if out is None:
        return ensure_bundle(resolve(model))
    with staged_folder(require_vacant(out)) as staging:
        shutil.copytree(ensure_bundle(resolve(model)), staging, dirs_exist_ok=True)
    return out


def list_models() -> list[Listed]:
    manifests = sorted(models_folder().glob(f"[!.]*/{MANIFEST}"))
    cached = {Manifest.read(file.parent).source: str(file.parent) for file in manifests}
    named = [
        Listed(name, each.source, each.about, cached.pop(each.source, None)) for name, each in PRESETS.items()
    ]
    return named + [Listed(source, source, "", bundle) for source, bundle in cached.items()]
