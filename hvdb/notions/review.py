"""How a notion sees a collection, told without labels."""

from dataclasses import dataclass, replace

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError
from hvdb.notions.alternatives import UNSUITED
from hvdb.notions.grounding import MIN_IMAGES, Grounding
from hvdb.notions.match import centred_scores
from hvdb.notions.notion import Notion
from hvdb.storage.base import Repository
from hvdb.where import make_filter

SAMPLE_SIZE = 3000
_LEAST_TRUST = 0.5
_ALIKE = 0.97  # the correlation of two prompts' scores over the pictures
_MAX_PAIRS = 100


@dataclass(frozen=True)
class NotionReview:
    """How a notion sees a sample of the collection.

    Attributes:
        sampled: The number of assets that were looked at.
        pictures: For each prompt, how many of them go to it.
        alike: Up to 100 pairs of prompts that the model cannot tell apart in these pictures.
        unmatched: The prompts that no picture goes to, or that the model finds the best for none.
        match: How many times better the prompts suit the pictures than random ones would. None if there are
            too few pictures to tell.
        warning: A sentence, if the notion is unlikely to do better than plain search.
        added: For each value that the prompts leave out, and that pictures have, how many go to it.
        unsuited: How many pictures go to none of all these.
    """

    sampled: int
    pictures: dict[str, int]
    alike: list[tuple[str, str]]
    unmatched: list[str]
    match: float | None
    warning: str | None
    added: dict[str, int]
    unsuited: int


def review(repository: Repository, notion: Notion) -> NotionReview:
    if not notion.prompts:
        raise InputError(f"{notion.name!r} was trained on labels, and has no prompts to review.")
    images = repository.sample(SAMPLE_SIZE, make_filter(repository, notion.where)).embeddings
    if not len(images):
        raise InputError(f"The collection {repository.name!r} is empty.")
    return review_sample(notion, images)


def review_sample(notion: Notion, images: Array) -> NotionReview:
    prompts, added = notion.prompts, notion.added
    chosen = notion.prompt_scores(notion.project(images)).argmax(axis=1)
    if others := notion.alternatives:
        choices = others.only(added).choices(images, notion.prompt_embeddings)
        chosen = np.where((choices == UNSUITED) | (choices >= len(prompts)), choices, chosen)
    counts = np.bincount(chosen[chosen != UNSUITED], minlength=len(prompts) + len(added)).tolist()
    pictures = dict.fromkeys(prompts, 0)
    for prompt, count in zip(prompts, counts, strict=False):
        pictures[prompt] += count
    # A notion can hand its leftovers to a prompt that the model itself never picks.
    picked = {prompts[number] for number in (images @ notion.prompt_embeddings.T).argmax(axis=1)}
    if notion.label:  # but labels know better than the model
        picked = set(prompts)
    review = NotionReview(
        sampled=len(images),
        pictures=pictures,
        alike=[],
        unmatched=[prompt for prompt, count in pictures.items() if not count or prompt not in picked],
        match=None,
        warning=None,
        added=dict(zip(added, counts[len(prompts) :], strict=True)),
        unsuited=len(images) - sum(counts),
    )
    if len(images) < MIN_IMAGES:
        return review
    pairs = _alike_pairs(centred_scores(images, notion.prompt_embeddings))
    grounding = Grounding.of(notion.prompt_embeddings, images, notion.alternatives)
    return replace(
        review,
        alike=[(prompts[first], prompts[second]) for first, second in pairs],
        match=grounding.match,
        warning=None if notion.label else doubt_about(notion.name, grounding.trust),
    )


def doubt_about(name: str, trust: float) -> str | None:
    if trust >= _LEAST_TRUST:
        return None
    return (
        f"{name!r} is unlikely to do better than plain search: the model sees little of its values "
        "in these pictures. Try other words, or teach it with labels."
    )


def _alike_pairs(scores: Array) -> list[tuple[int, int]]:
    """The most alike first."""
    columns = unit((scores - scores.mean(axis=0)).T)
    correlations = np.triu(columns @ columns.T, 1)
    firsts, seconds = np.nonzero(correlations > _ALIKE)
    order = np.argsort(-correlations[firsts, seconds])[:_MAX_PAIRS]
    return list(zip(firsts[order].tolist(), seconds[order].tolist(), strict=True))
