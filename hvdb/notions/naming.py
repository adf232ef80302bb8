"""Giving each picture a name from the vocabulary, as exact as the model is sure."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hvdb.arrays import Array, softmax
from hvdb.geometry.tree import Path
from hvdb.notions.completion import reach_of
from hvdb.notions.embedding import Embed
from hvdb.notions.vocabulary.words import EVERYTHING, all_words

UNNAMED = "other"
_TEMPERATURE = 0.05  # of the reach
_ROUNDS = 3
_SURE = 0.5
_SMALLEST_GROUP = 0.002  # of the pictures
_FEW = 32  # among more, one picture makes no group


@dataclass(frozen=True)
class Names:
    """For each picture, its name from the top down, which may be empty, and its cosine to that name."""

    paths: list[Path]
    cosines: Array


@cache
def all_names() -> dict[Path, tuple[str, ...]]:
    """Each name with its wordings. People are told apart by what they do, and never by who they are."""
    things, activity = all_words()[EVERYTHING], all_words()["activity"]
    paths = [*things.paths, *(("people", value) for value in activity.values)]
    return dict(zip(paths, things.groups + activity.groups, strict=True))


def name_pictures(images: Array, embed: Embed) -> Names:
    """A name is sure if it and the kinds below it hold over half of a picture's shares."""
    paths = list(all_names())
    cosines = images @ embed(tuple(all_names().values())).T
    shares = _with_priors(softmax(cosines / (_TEMPERATURE * reach_of(images, embed)[1]))).T.copy()
    row_of = {path: row for row, path in enumerate(paths)}
    deepest_first = sorted(paths, key=len, reverse=True)
    for path in deepest_first:
        if path[:-1]:
            shares[row_of[path[:-1]]] += shares[row_of[path]]
    rows = np.full(len(images), -1)
    for row in map(row_of.__getitem__, deepest_first):
        is_sure = shares[row] > _SURE
        if np.count_nonzero(is_sure) >= max(_SMALLEST_GROUP * len(images), min(2, len(images) / _FEW)):
            rows[is_sure & (rows < 0)] = row
    return Names([paths[row] if row >= 0 else () for row in rows], cosines[np.arange(len(rows)), rows])


def _with_priors(likelihoods: Array) -> Array:
    """Expectation maximisation: among many dogs, a doubtful picture is a dog rather than a dingo."""
    shares = likelihoods
    for _ in range(_ROUNDS):
        shares = likelihoods * (shares.mean(axis=0) + 1e-9)
        shares /= shares.sum(axis=1, keepdims=True)
    return shares
