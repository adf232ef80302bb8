"""Giving each picture a name from the vocabulary, as exact as the model is sure."""

from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array, softmax
from hvdb.geometry.tree import Path
from hvdb.notions.completion import reach_of
from hvdb.notions.embedding import Embed
from hvdb.notions.vocabulary.words import EVERYTHING, all_words

_TEMPERATURE = 0.05  # of the reach
_ROUNDS = 3
_SURE = 0.5
_SMALLEST_GROUP = 0.002  # of the pictures


@dataclass(frozen=True)
class Names:
    """For each picture, its name from the top down, which may be empty, and its cosine to that name."""

    paths: list[Path]
    cosines: Array


def name_pictures(images: Array, embed: Embed) -> Names:
    """A name is sure if it and the kinds below it hold over half of a picture's shares."""
    things, activity = all_words()[EVERYTHING], all_words()["activity"]
    paths = [*things.paths, *(("people", value) for value in activity.values)]  # by what they do, not who
    cosines = images @ embed(things.groups + activity.groups).T
    shares = _with_priors(softmax(cosines / (_TEMPERATURE * reach_of(images, embed)[1]))).T.copy()
    row_of = {path: row for row, path in enumerate(paths)}
    deepest_first = sorted(paths, key=len, reverse=True)
    for path in deepest_first:
        if path[:-1]:
            shares[row_of[path[:-1]]] += shares[row_of[path]]
    rows = np.full(len(images), -1)
    for row in map(row_of.__getitem__, deepest_first):
        is_sure = shares[row] > _SURE
        if np.count_nonzero(is_sure) >= _SMALLEST_GROUP * len(images):
            rows[is_sure & (rows < 0)] = row
    return Names([paths[row] if row >= 0 else () for row in rows], cosines[np.arange(len(rows)), rows])


def _with_priors(likelihoods: Array) -> Array:
    """Expectation maximisation: among many dogs, a doubtful picture is a dog rather than a dingo."""
    shares = likelihoods
    for _ in range(_ROUNDS):
        shares = likelihoods * (shares.mean(axis=0) + 1e-9)
        shares /= shares.sum(axis=1, keepdims=True)
    return shares
