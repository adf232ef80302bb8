"""The cache of exported bundles."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hvdb import progress
from hvdb.errors import FormatError, ModelError
from hvdb.files import cache_root, make_own_folder, require_vacant, staged_folder
from hvdb_onnx.bundle import ALL_PARTS, MANIFEST, Manifest, manifest_damage
from hvdb_onnx.integrity import find_damage
from hvdb_onnx.presets import PRESETS, preset_of, resolve


@dataclass(frozen=True)
class Listed:
    """A model that has a name, or is in the cache. Only the first kind has the last three fields."""

    name: str
    source: str
    about: str
    bundle: str | None  # once it is exported
    licence: str | None = None
    download_mb: int | None = None
    languages: str | None = None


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


def ensure_bundle(source: str, *parts: str, reread: bool = False) -> Path:
    """The source's bundle, exported now if this is its first use or if it is damaged.

    Args:
        source: As `resolve` spells it.
        parts: The starts of the names of the files that must be sound, beside the manifest.
        reread: Read those files through, even if they seem untouched since the last time.

    Raises:
        ModelError: The model cannot be fetched or exported, or it is a damaged bundle of the user's own.
    """
    folder = bundle_folder(source)

    def damage() -> str | None:
        return manifest_damage(folder) or (find_damage(folder, *parts, reread=reread) if parts else None)

    problem = damage()
    if not problem:
        return folder
    if folder == Path(source):
        raise ModelError(f"The bundle {folder} is damaged: {problem}. Copy or export it again.")
    from filelock import FileLock

    with FileLock(make_own_folder(folder.parent) / f".{folder.name}.lock"):
        if problem := damage():  # unless another process came first
            _announce_export(source, problem if folder.exists() else None)
            _export(source, folder)
    return folder


def _announce_export(source: str, damage: str | None) -> None:
    if damage:
        progress.log.warning("The export of %s is damaged: %s. Exporting it again.", source, damage)
        return
    preset = preset_of(source)
    facts = f" ({preset.download_mb:,} MB; licence: {preset.licence})" if preset else ""
    progress.log.info("First use of %s%s: fetching it and exporting it to ONNX.", source, facts)


def _export(source: str, folder: Path) -> None:
    with progress.task("Loading PyTorch"):
        from hvdb_onnx.export import export_bundle
        from hvdb_onnx.families import load_towers
    towers = load_towers(source)  # the hub draws its own progress
    with staged_folder(folder) as staging:
        export_bundle(towers, staging)
        shutil.rmtree(folder, ignore_errors=True)  # only now: a damaged bundle may still serve in part


def export_model(model: str, out: Path | None = None) -> Path:
    """Fetch and export a model now, unless the cache has a sound bundle of it.

    Args:
        model: A preset's name, `hf:NAME`, `open_clip:ARCH/TAG`, `timm:NAME` or a folder.
        out: A new or empty folder, which gets a copy of the bundle.

    Returns:
        The bundle's folder: `out`, or the one in the cache.

    Raises:
        DownloadError: The hub refuses the model, or cannot be reached.
        ModelError: The model is unknown, or cannot be exported.
        InputError: `out` is not empty.
    """
    target = out and require_vacant(out)
    bundle = ensure_bundle(resolve(model), *ALL_PARTS, reread=True)
    if target:
        with staged_folder(target) as staging:
            shutil.copytree(bundle, staging, dirs_exist_ok=True)
    return out or bundle


def list_models() -> list[Listed]:
    """The presets, then the other models in the cache. A bundle whose manifest is unreadable is left out."""
    cached = {}
    for file in sorted(models_folder().glob(f"[!.]*/{MANIFEST}")):
        with suppress(FormatError):
            cached[Manifest.read(file.parent).source] = str(file.parent)
    named = [
        Listed(
            name=name,
            source=preset.source,
            about=preset.about,
            bundle=cached.pop(preset.source, None),
            licence=preset.licence,
            download_mb=preset.download_mb,
            languages=preset.languages,
        )
        for name, preset in PRESETS.items()
    ]
    return named + [Listed(source, source, "", bundle) for source, bundle in cached.items()]
