"""Fetching weights from Hugging Face."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hvdb.errors import HvdbError, ModelError, first_line

DINOV2_SMALL = "facebook/dinov2-small"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

# The matrix of `lite` was fitted on exactly these.
_PINNED_REVISIONS = {
    DINOV2_SMALL: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn whatever a model library raises into one message."""
    try:
        yield
    except HvdbError:
        raise
    except Exception as error:
        raise ModelError(
            f"Cannot load {name}: {first_line(error)}\n"
            "Check the name and the network, or use --model lite, or --model FOLDER for weights on disk."
        ) from error


def fetch(name: str, *more_files: str) -> Path:
    """The folder of a transformers model: a local one, or a download of its weights and configuration."""
    from huggingface_hub import hf_hub_download
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if Path(name).is_dir():
        return Path(name)
    files = ("config.json", "model.safetensors", *more_files)
    paths = [hf_hub_download(name, file, revision=_PINNED_REVISIONS.get(name)) for file in files]
    return Path(paths[0]).parent
