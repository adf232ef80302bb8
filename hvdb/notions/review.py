"""How a notion sees a collection, told without labels."""

from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError
from hvdb.notions.fitting import MIN_IMAGES
from hvdb.notions.notion import Notion
from hvdb.storage.base import Repository

SAMPLE_SIZE = 3000
MIN_MATCH = 1.9
_ALIKE = 0.97  # the correlation of two prompts' scores over the pictures
_MAX_PAIRS = 100
_CHANCE_DRAWS = 200  # random prompts in all, in sets of the notion's size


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
        warning: A sentence, if the notion is likely to be worse than plain search.
    """

    sampled: int
    pictures: dict[str, int]
    alike: list[tuple[str, str]]
    unmatched: list[str]
    match: float | None
    warning: str | None


def review(repository: Repository, notion: Notion) -> NotionReview:
    if not notion.prompts:
        raise InputError(f"{notion.name!r} was trained on labels, and has no prompts to review.")
    images = repository.sample(SAMPLE_SIZE).embeddings
    if not len(images):
        raise InputError(f"The collection {repository.name!r} is empty.")
    return review_sample(notion, images)


def review_sample(notion: Notion, images: Array) -> NotionReview:
    pictures = dict.fromkeys(notion.prompts, 0)
    for number in notion.prompt_scores(notion.project(images)).argmax(axis=1):
        pictures[notion.prompts[number]] += 1
    # A notion can hand its leftovers to a prompt that the model itself never picks.
    picked = {notion.prompts[number] for number in (images @ notion.prompt_embeddings.T).argmax(axis=1)}
    if notion.label:  # but labels know better than the model
        picked = set(notion.prompts)
    unmatched = [prompt for prompt, count in pictures.items() if not count or prompt not in picked]
    if len(images) < MIN_IMAGES:
        return NotionReview(len(images), pictures, [], unmatched, None, None)
    centred = unit(images - images.mean(axis=0))
    prompts = unit(notion.prompt_embeddings - notion.prompt_embeddings.mean(axis=0))
    scores = centred @ prompts.T
    match = float(scores.max(axis=1).mean() / _best_by_chance(centred, len(prompts)))
    alike = [(notion.prompts[first], notion.prompts[second]) for first, second in _alike_pairs(scores)]
    is_doubtful = match < MIN_MATCH and not notion.label
    warning = (
        f"{notion.name!r} is likely to be worse than plain search: the model sees little of these prompts "
        "in these pictures. Try other words, name more of the values, or teach it with labels."
    )
    return NotionReview(len(images), pictures, alike, unmatched, match, warning if is_doubtful else None)


def _best_by_chance(centred: Array, count: int) -> float:
    """The mean cosine of a picture to the best of so many random prompts."""
    sets = max(1, _CHANCE_DRAWS // count)
    drawn = np.random.default_rng(0).standard_normal((sets, count, centred.shape[1]), np.float32)
    prompts = unit(drawn - drawn.mean(axis=1, keepdims=True)).reshape(sets * count, -1)
    return max(float((centred @ prompts.T).reshape(-1, sets, count).max(axis=2).mean()), 1e-9)


def _alike_pairs(scores: Array) -> list[tuple[int, int]]:
    """The most alike first."""
    columns = unit((scores - scores.mean(axis=0)).T)
    correlations = np.triu(columns @ columns.T, 1)
    firsts, seconds = np.nonzero(correlations > _ALIKE)
    order = np.argsort(-correlations[firsts, seconds])[:_MAX_PAIRS]
    return list(zip(firsts[order].tolist(), seconds[order].tolist(), strict=True))
