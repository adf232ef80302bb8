"""Giving each asset the nearest of a notion's prompts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array, softmax
from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.filters import Filter
from hvdb.notions.alternatives import UNSUITED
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
            None if no prompt applies, or the confidence is below the least that was asked for.
        confidence: The share, from 0 to 1, that this prompt takes among all the notion's prompts.
            0 if none applies.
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
        self._names = notion.prompts if notion.word else differing_words(notion.prompts)

    def tags(self, repository: Repository, assets: Sequence[list[Point]]) -> Iterator[Tag]:
        """Those of an asset's parts to which the prompts apply have one vote each."""
        embeddings = np.array([part.embedding for parts in assets for part in parts])
        shares = prompt_shares(self._notion, embeddings)
        sizes = np.array(list(map(len, assets)))
        starts, applies = np.cumsum(sizes) - sizes, _applies(self._notion, embeddings)
        voters = np.add.reduceat(applies.astype(int), starts)
        weights = np.where(np.repeat(voters, sizes) > 0, applies, 1)
        totals = np.add.reduceat(shares * weights[:, None], starts)
        for (first, *_), total, count in zip(assets, totals, voters.tolist(), strict=True):
            best = int(total.argmax())
            confidence = round(float(total[best]) / count, 3) if count else 0.0
            name = self._names[best] if count and confidence >= self._min_confidence else None
            key = repository.to_hit(first.id, first.payload).id
            yield Tag(key, name, confidence, self._notion.prompts[best])


def _applies(notion: Notion, embeddings: Array) -> Array:
    """Whether each picture is one of the prompts, and not of another value or another thing."""
    if not notion.alternatives:
        return np.ones(len(embeddings), bool)
    choices = notion.alternatives.choices(
        embeddings, notion.prompt_embeddings, favours_prompts=not notion.word
    )
    applies: Array = (choices != UNSUITED) & (choices < len(notion.prompts))
    return applies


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
