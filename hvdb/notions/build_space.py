"""From the notions that a user names, weighs or ignores to the space that they make."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from more_itertools import map_reduce

from hvdb.errors import InputError, NotFoundError, Remedy
from hvdb.notions.compatibility import require_compatible
from hvdb.notions.creating import PromptSource, from_prompts
from hvdb.notions.fitting import Recipe, prompt_basis
from hvdb.notions.from_words import word_notion
from hvdb.notions.notion import Notion
from hvdb.notions.space import Space, Weighted
from hvdb.notions.stored import StoredNotions
from hvdb.notions.vocabulary.words import all_words, find_word
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

NotionRef = str | os.PathLike[str] | Notion
NotionChoice = NotionRef | Sequence[NotionRef] | Mapping[Any, float] | None


def find_notion(repository: Repository, model: CollectionModel, reference: NotionRef) -> Notion:
    """A stored notion by name, a notion file, a word of the vocabulary, or a notion itself."""
    notions = StoredNotions(repository)
    if isinstance(reference, Notion):
        stored = notions.find(reference.name) if reference.vector else None
        if stored and stored.projects_like(reference):
            return stored
        return require_compatible(repository, model, reference.unindexed())
    if isinstance(reference, str):
        if stored := notions.find(reference):
            return stored
        if not (os.path.isfile(reference) or reference.endswith(".notion")):
            return stored_or_word(repository, model, reference)
    return require_compatible(repository, model, Notion.load(reference))


def stored_or_word(repository: Repository, model: CollectionModel, name: str) -> Notion:
    notions = StoredNotions(repository)
    if stored := notions.find(name):
        return stored
    if not (word := find_word(name)):
        raise notions.unknown(name, [*all_words(), "colour"])
    if not ((info := model.info(repository.record)) and info.reads_text):
        raise NotFoundError(
            f"There is no notion {name!r}. As a word, it needs a collection whose model reads text.",
            Remedy("An attached collection takes one with {}.", "--model", "model="),
        )
    made_of_it = (each for each in notions.all() if each.word == word.name and not (each.where or each.label))
    return next(made_of_it, None) or word_notion(repository, model, name)


def make_space(
    repository: Repository,
    model: CollectionModel,
    choice: NotionChoice,
    ignore: NotionRef | None = None,
    prompts: PromptSource | None = None,
) -> Space:
    chosen = [Weighted(find_notion(repository, model, each), weight) for each, weight in _weights(choice)]
    if prompts is not None:
        chosen.append(Weighted(from_prompts(repository, model, "prompts", prompts, Recipe()), 1.0))
    _check_weights([weight for _, weight in chosen])
    summed = map_reduce(chosen, attrgetter("notion"), attrgetter("weight"), sum)  # one may be named twice
    chosen = [Weighted(notion, weight) for notion, weight in summed.items() if weight]
    if ignore:
        ignored = find_notion(repository, model, ignore)
        _require_directions([ignored, *(notion for notion, _ in chosen)])
        chosen = _without(ignored, chosen)
    elif len(chosen) > 1:
        _require_directions([notion for notion, _ in chosen])
    total = sum(weight for _, weight in chosen)
    geometry = chosen[0].notion.manifold if chosen else repository.geometry
    return Space(tuple(Weighted(notion, weight / total) for notion, weight in chosen), geometry)


def split_weight(text: str) -> tuple[str, float]:
    """NAME:WEIGHT, or a name alone with weight 1."""
    name, _, weight = text.rpartition(":")
    if not name or os.path.exists(text):
        return text, 1.0
    try:
        return name, float(weight.replace(",", "."))
    except ValueError:
        return text, 1.0


def _weights(choice: NotionChoice) -> list[tuple[NotionRef, float]]:
    if choice is None:
        return []
    if isinstance(choice, Mapping):
        return list(choice.items())
    references = [choice] if isinstance(choice, str | os.PathLike | Notion) else choice
    return [split_weight(each) if isinstance(each, str) else (each, 1.0) for each in references]


def _check_weights(weights: list[float]) -> None:
    if weights and not (any(weights) and all(0 <= weight < math.inf for weight in weights)):
        raise InputError(
            "A notion's weight cannot be negative, and one must be above 0.",
            Remedy("To leave a notion out, use {}.", "--ignore", "ignore="),
        )


def _require_directions(notions: list[Notion]) -> None:
    for notion in notions:
        if not notion.manifold.has_directions:
            flat = Remedy("Make a flat notion with {}.", "--prompts", "Prompts")
            spherical = Remedy(
                "Train it with {}.", "--geometry spherical", 'HeadSettings(geometry="spherical")'
            )
            raise InputError(
                f"{notion.name!r} is hyperbolic: its distances are no cosines, "
                "so it cannot be blended, ignored, or used while another is ignored.",
                flat if notion.tree else spherical,
            )


def _without(ignored: Notion, chosen: list[Weighted]) -> list[Weighted]:
    """The same maps, after the directions of the ignored notion are taken out of the embeddings."""
    if any((notion.word or notion.name) == (ignored.word or ignored.name) for notion, _ in chosen):
        raise InputError(f"{ignored.name!r} cannot be both searched by and ignored.")
    width = len(ignored.matrix)
    if ignored.prompts:
        basis = prompt_basis(ignored.prompt_embeddings, ignored.max_dim)
    else:
        basis, _ = np.linalg.qr(ignored.matrix)
    if basis.shape[1] >= width:
        raise InputError(f"Ignoring {ignored.name!r} would leave nothing: it spans all {width} dimensions.")
    if not chosen:
        zero, identity = np.zeros(width, np.float32), np.eye(width, dtype=np.float32)
        plain = replace(ignored, matrix=identity, centre=zero, text_centre=zero, prompts=(), head=None)
        chosen = [Weighted(plain, 1.0)]
    return [
        Weighted(
            replace(notion.unindexed(), matrix=notion.matrix - basis @ (basis.T @ notion.matrix)), weight
        )
        for notion, weight in chosen
    ]
