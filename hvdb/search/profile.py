"""What is usual in a collection. It puts the scores of words and of pictures on one scale."""

from collections import Counter
from dataclasses import dataclass

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hvdb.arrays import Array
from hvdb.errors import FormatError
from hvdb.filters import FieldPath
from hvdb.schema.payload import OWN, searched_fields
from hvdb.schema.words import words_of
from hvdb.storage.attached import leaves
from hvdb.storage.base import Repository
from hvdb.storage.derived import derived

SAMPLE_SIZE = 2000


@dataclass(frozen=True, eq=False)
class Profile:
    """A sample of the collection.

    Attributes:
        embeddings: A row for each sampled asset.
        whitener: The inverse of their covariance plus a ridge.
        word_counts: How many of them have each word.
        text_fields: The columns in which they have texts.
    """

    embeddings: Array
    whitener: Array
    word_counts: dict[str, int]
    text_fields: list[FieldPath]


def profile_of(repository: Repository) -> Profile:
    return derived(repository, "profile", lambda: _measure(repository), _parse)


def whitener_of(embeddings: Array) -> Array:
    """The fewer the rows, the wider the ridge, or a direction would fit its own pictures and no other."""
    count = max(len(embeddings), 1)
    centred = embeddings - embeddings.sum(axis=0) / count
    covariance = centred.T @ centred / count
    ridge = max(float(covariance.diagonal().mean()), 1e-9) * (1 + SAMPLE_SIZE / count)
    return np.linalg.inv(covariance + ridge * np.eye(len(covariance), dtype=np.float32))


def _measure(repository: Repository) -> bytes:
    _, payloads, embeddings = repository.sample(SAMPLE_SIZE, payload=True)
    counts = Counter(word for payload in payloads for word in words_of(searched_fields(payload)))
    fields = {path for each in payloads for path, kind in leaves(each) if kind == "text" and path[0] != OWN}
    texts = np.frombuffer(msgspec.msgpack.encode((counts, sorted(fields))), np.uint8)
    return save({"embeddings": embeddings, "whitener": whitener_of(embeddings), "texts": texts})


def _parse(data: bytes) -> Profile:
    try:
        tensors = load(data)
        texts = msgspec.msgpack.decode(tensors["texts"].data, type=tuple[dict[str, int], list[FieldPath]])
    except (SafetensorError, KeyError, msgspec.DecodeError) as error:
        raise FormatError("A cached profile is damaged.") from error
    return Profile(tensors["embeddings"], tensors["whitener"], *texts)
