"""Fetching weights from Hugging Face, into the cache that it shares with other programs."""

import hashlib
import io
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from hvdb import progress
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
_SHA256_LENGTH = 64
_MEGABYTE = 1_000_000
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
    """Get a transformers model. A download that was cut goes on where it stopped.

    Args:
        name: A repository on the hub, or a local folder.
        more_files: What to get beside the configuration and the weights, if the repository has it.
        revision: A commit, tag or branch. By default, the pinned commit or else the main branch.

    Returns:
        The folder that holds the files.

    Raises:
        DownloadError: The hub refuses, or cannot be reached.
    """
    snapshot = fetch_config(name, revision)
    if Path(name).is_dir():
        return snapshot
    with downloading(name):
        for file in more_files:
            _download(name, file, snapshot)
        for file in _WEIGHTS:
            if _download(name, file, snapshot):
                break
        for shard in weight_files(snapshot):
            _download(name, shard.name, snapshot)
    return snapshot


def fetch_config(name: str, revision: str | None = None) -> Path:
    """Like `fetch`, but for the configuration alone. A downloaded folder is named after its commit."""
    from huggingface_hub import hf_hub_download
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if Path(name).is_dir():
        return Path(name)
    with downloading(name):
        config = hf_hub_download(name, "config.json", revision=revision or _PINNED_REVISIONS.get(name))
    return Path(config).parent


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


def _download(name: str, file: str, snapshot: Path) -> bool:
    """Add a file to a snapshot in the hub's cache. False if the repository has no such file."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    commit = snapshot.name
    if cached := hub.try_to_load_from_cache(name, file, revision=commit):
        return isinstance(cached, str)  # else it is the cache's mark for a file that does not exist
    if hub.is_offline_mode():
        return False
    try:
        if file.endswith((".safetensors", ".bin")):
            url = hub.hf_hub_url(name, file, revision=commit)
            _download_blob(name, url, blobs=snapshot.parent.parent / "blobs")
        hub.hf_hub_download(name, file, revision=commit)  # which only links a blob that is there
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        # A mirror's 404 lacks the hub's own error code, and so arrives as the cause of a vaguer error.
        refusal = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(refusal, HfHubHTTPError) and refusal.response.status_code == HTTPStatus.NOT_FOUND:
            return False
        raise
    return True


def _download_blob(name: str, url: str, blobs: Path) -> None:
    """hf_hub_download throws a partial file away when its process ends, so large ones are fetched here."""
    from filelock import FileLock
    from huggingface_hub import get_hf_file_metadata
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    remote = get_hf_file_metadata(url)
    if not (remote.etag and remote.etag.isalnum() and remote.size):
        return
    blob = blobs / remote.etag
    partial = blob.with_suffix(".partial")
    with FileLock(blob.with_suffix(".lock")):
        if blob.exists():
            return
        had = partial.stat().st_size if partial.exists() else 0
        megabytes_left = math.ceil((remote.size - had) / _MEGABYTE)
        message = "Resuming the download of %s: %s MB to go." if had else "Downloading %s: %s MB."
        progress.log.info(message, name, f"{megabytes_left:,}")
        with (
            progress.task("Downloading, in MB", megabytes_left) as advance,
            _ReportingFile(partial, advance) as file,
        ):
            http_get(url, file, resume_size=had, expected_size=remote.size, headers=build_hf_headers())
        if len(remote.etag) == _SHA256_LENGTH and file_digest(partial) != remote.etag:
            partial.unlink()
            raise DownloadError(f"The download of {name} arrived damaged, and was deleted. Try again.")
        partial.replace(blob)


class _ReportingFile(io.BufferedWriter):
    """Appends to a file, and reports each megabyte."""

    def __init__(self, path: Path, advance: progress.Advance) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._advance = advance

    def write(self, data: Any) -> int:
        before = self.tell() // _MEGABYTE
        written = super().write(data)
        self._advance(self.tell() // _MEGABYTE - before)
        return written


def file_digest(path: str | Path) -> str:
    """A file's SHA-256, which is also the hub's name for it."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
