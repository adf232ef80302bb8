"""Where the true hits of a text end."""

from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.notions.vocabulary.words import folded
from hvdb.ports import ModelInfo
from hvdb.search.profile import Profile

# The scale and bias of a model's own probability, σ(scale · cos + bias). Only these models have been tried.
_CALIBRATIONS = {"hf:google/siglip2-base-patch16-224": (112.67, -16.77)}
_PLAIN_WORDS_FOR_PEOPLE = ("person", "people", "human", "adult", "man", "men", "child", "children", "kid")
_LEAST_BEST = 1e-3
_LEAST_SURE = 3e-4
_NEAR_THE_BEST = 0.02
_NEAR_ITS_NAME = 0.02
_ROUNDS = 2
_REST_PERCENTILE = 65
_SHARE = 0.55


@dataclass(frozen=True, eq=False)
class Cut:
    """A picture matches if its embedding reaches the threshold along the direction."""

    direction: Array
    threshold: float

    def passes(self, embeddings: Array) -> Array:
        passing: Array = embeddings @ self.direction >= self.threshold
        return passing


@dataclass(frozen=True, eq=False)
class Names:
    """The vocabulary's kinds, embedded. A text's own are the kind that it names, and those under it."""

    own: Array
    others: Array

    def of_its_own(self, pictures: Array, least: float) -> Array:
        scores = (pictures @ self.own.T).max(axis=1, initial=-1)
        likely, scores = pictures[scores >= least], scores[scores >= least]
        named: Array = likely[scores > (likely @ self.others.T).max(axis=1)]
        return named


def can_cut(model: ModelInfo | None) -> bool:
    return model is not None and model.source in _CALIBRATIONS


def is_too_plain(text: str) -> bool:
    """Captions say more of people than that they are there, so a model finds these words unlikely."""
    return folded(text) in map(folded, _PLAIN_WORDS_FOR_PEOPLE)


def find_cut(model: ModelInfo, text: Array, best: Array, names: Names, profile: Profile) -> Cut:
    """`best` are the embeddings of the text's best hits. No one threshold on the probability serves.

    So the surest hits show what else to look for, and the cut lies between them and the rest. A hit that
    another name suits far better is never sure, or "a wolf" would bring all the dogs. A picture that one of
    the text's own names suits best is always sure, as a model takes a beagle for no "animal".
    """
    scale, bias = _CALIBRATIONS[model.source]
    least_best, least_sure = ((np.log(p / (1 - p)) - bias) / scale for p in (_LEAST_BEST, _LEAST_SURE))
    sample = profile.embeddings
    named = names.of_its_own(np.vstack([best, sample]), least_best)
    best = best[best @ text >= (best @ names.others.T).max(axis=1) - _NEAR_ITS_NAME]
    cosines, bar = best @ text, np.inf
    if cosines.max(initial=-1) >= least_best:
        bar = max(np.sort(cosines)[-3:].mean() - _NEAR_THE_BEST, least_sure)
    cut, sure, candidates = Cut(text, bar), np.vstack([best[cosines >= bar], named]), np.vstack([best, named])
    if not len(sure):
        return cut
    first = candidates[(candidates @ text).argmax()]
    for _ in range(_ROUNDS):
        if len(rest := sample[~cut.passes(sample)]) < 2:
            break
        look = profile.whitener @ (sure.mean(axis=0) - sample.mean(axis=0))
        direction = np.sum([each / max(float((sample @ each).std()), 1e-9) for each in (text, look)], axis=0)
        low = np.percentile(rest @ direction, _REST_PERCENTILE)
        threshold = low + _SHARE * ((sure @ direction).mean() - low)
        cut = Cut(direction, min(float(threshold), float(first @ direction) - 1e-3))
        sure = candidates[cut.passes(candidates)]
    return cut
