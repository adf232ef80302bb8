"""Giving each asset the nearest of a notion's prompts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array, softmax
from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.filters import Filter
from hvdb.notions.notion import Notion
from hvdb.notions.wording import differing_words
from hvdb.progress import task
from hvdb.storage.base import Repository
from hvdb.storage.points import Point, parts_by_asset

_TEMPERATURE = 0.1  # of the softmax over cosines


class Tag(NamedTuple):
    """What a notion makes of one asset. It is model-labelled, and may be wrong.

    Attributes:
        id: The asset's key.
        tag: The words in which the nearest prompt differs from the others: "red" of "a red car".
            None if the confidence is below the least that was asked for.
        confidence: The share, from 0 to 1, that this prompt takes among all the notion's prompts.
        prompt: The nearest prompt, whole.
    """

    id: str | int
    tag: str | None
    confidence: float
    prompt: str


class Tagger:
    def __init__(self, notion: Notion, min_confidence: float) -> None:
        if not notion.prompts:
            raise InputError(f"The notion {notion.name!r} has no prompts, so it has no words to tag with.")
        if not 0 <= min_confidence <= 1:
            raise InputError(f"A confidence is from 0 to 1, not {min_confidence}.")
        self._notion, self._min_confidence = notion, min_confidence
        self._names = differing_words(notion.prompts)

    def tags(self, repository: Repository, assets: Sequence[list[Point]]) -> Iterator[Tag]:
        """An asset's parts have one vote each."""
        shares = prompt_shares(self._notion, np.array([part.embedding for parts in assets for part in parts]))
        sizes = np.array(list(map(len, assets)))
        means = np.add.reduceat(shares, np.cumsum(sizes) - sizes) / sizes[:, None]
        for (first, *_), best, share in zip(assets, means.argmax(axis=1), means.max(axis=1), strict=True):
            confidence = round(float(share), 3)
            name = self._names[best] if confidence >= self._min_confidence else None
            key = repository.to_hit(first.id, first.payload).id
            yield Tag(key, name, confidence, self._notion.prompts[best])


def prompt_shares(notion: Notion, embeddings: Array) -> Array:
    """For each embedding, a share for each prompt."""
    if (shares := notion.soft_labels(embeddings)) is not None:
        return shares
    return softmax(notion.prompt_scores(notion.project(embeddings)) / _TEMPERATURE)


def tag_assets(repository: Repository, tagger: Tagger, where: Filter) -> Iterator[Tag]:
    with task("Tagging", repository.count_assets(where)) as advance:
        for assets in chunked(parts_by_asset(repository, where, embeddings=True), 512):
            yield from tagger.tags(repository, assets)
            advance(len(assets))


def write_tags(tags: Iterable[Tag], path: StrPath) -> int:
    from hvdb.catalogue.writing import Heading, write_table  # an ingest keeps tags filled without it

    headings = [Heading("id"), Heading("tag"), Heading("confidence", "float"), Heading("prompt")]
    return write_table(path, headings, ((str(key), *rest) for key, *rest in tags))
