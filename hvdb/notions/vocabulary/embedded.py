"""The default model's embeddings of the vocabulary, which two cores would take minutes to make."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import xxhash
from safetensors import safe_open
from safetensors.numpy import save_file

from hvdb.arrays import Array

FILE = Path(__file__).with_name("embedded.safetensors")


def shipped_embeddings(fingerprint: str, groups: Sequence[Sequence[str]]) -> dict[int, Array]:
    """Those that the package has for this model, by the number of the group of wordings."""
    rows = _rows(fingerprint)
    return {number: rows[key] for number, key in enumerate(map(_key, groups)) if key in rows} if rows else {}


def write_embeddings(fingerprint: str, groups: Sequence[Sequence[str]], embeddings: Array) -> None:
    keys = np.array(list(map(_key, groups)), np.uint64)
    save_file({"keys": keys, "embeddings": embeddings.astype(np.float16)}, FILE, {"model": fingerprint})


@cache
def _rows(fingerprint: str) -> dict[int, Array]:
    with safe_open(FILE, "numpy") as file:
        if file.metadata()["model"] != fingerprint:
            return {}
        return dict(zip(file.get_tensor("keys").tolist(), file.get_tensor("embeddings"), strict=True))


def _key(group: Sequence[str]) -> int:
    return xxhash.xxh3_64_intdigest("\n".join(group).encode(errors="replace"))
