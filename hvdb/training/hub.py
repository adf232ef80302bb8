"""Fetching weights from Hugging Face, into the cache that it shares with other programs."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hvdb.errors import HvdbError, ModelError, Remedy, first_line

DINOV2_SMALL = "facebook/dinov2-small"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

# The matrix of `lite` was fitted on exactly these.
_PINNED_REVISIONS = {
    DINOV2_SMALL: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_SHARD_INDEX = "model.safetensors.index.json"
_WEIGHTS = ("model.safetensors", _SHARD_INDEX, "pytorch_model.bin")  # as transformers prefers them
_OTHER_MODELS = (
    Remedy("For a smaller model, use {}.", "--model lite", 'model="lite"'),
    Remedy("For weights on disk, use {}.", "--model FOLDER", "model=FOLDER"),
)


class DownloadError(ModelError):
    """The hub refuses a model, or cannot be reached."""


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn whatever a model library raises into one ModelError."""
    try:
        yield
    except HvdbError:
        raise
    except Exception as error:
        cause = f"Cannot load {name}: {first_line(error)}\nCheck the name and the network."
        raise ModelError(cause, *_OTHER_MODELS) from error


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Turn whatever a download raises into one DownloadError."""
    try:
        yield
    except HvdbError:
        raise
    except Exception as error:
        raise DownloadError(
            f"Cannot download {name}: {first_line(error)}\nCheck the name and the network, and try again.",
            *_OTHER_MODELS,
        ) from error


def fetch(name: str, *more_files: str, revision: str | None = None) -> Path:
    """Get a transformers model.

    Args:
        name: A repository on the hub, or a local folder.
        more_files: What to get beside the configuration and the weights, if the repository has it.
        revision: A commit, tag or branch. By default, the pinned commit or else the main branch.

    Returns:
        The folder that holds the files.

    Raises:
        DownloadError: The hub refuses, or cannot be reached.
    """
    from transformers.utils import logging

    folder = fetch_files(
        name, "config.json", "model*.safetensors", _SHARD_INDEX, *more_files, revision=revision
    )
    if not any((folder / file).exists() for file in _WEIGHTS):  # most repositories have both kinds
        fetch_files(name, "pytorch_model.bin", revision=folder.name)
    logging.set_verbosity_error()
    logging.disable_progress_bar()  # only now, since that hides the download's bar too
    return folder


def fetch_files(name: str, *patterns: str, revision: str | None = None) -> Path:
    """Like `fetch`, but for these files alone. A downloaded folder is named after its commit."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    revision = revision or _PINNED_REVISIONS.get(name)
    with downloading(name):
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(patterns)))


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers takes a model's weights from.

    Raises:
        ModelError: The folder has none.
    """
    found = next((folder / name for name in _WEIGHTS if (folder / name).exists()), None)
    if not found:
        raise ModelError(f"{folder} has no weights. Add model.safetensors to it.")
    if found.name != _SHARD_INDEX:
        return [found]
    shards = json.loads(found.read_bytes())["weight_map"].values()
    return [folder / shard for shard in sorted(set(shards))]


def weights_digest(folder: Path) -> str:
    """What tells a transformers model's weights from any others."""
    return "".join(map(file_digest, weight_files(folder)))


def file_digest(path: str | Path) -> str:
    """A file's SHA-256, which is also the hub's name for it."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
