"""Where the true hits of a text end."""

from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.ports import ModelInfo
from hvdb.search.profile import Profile

# The scale and bias of a model's own probability, σ(scale · cos + bias). Only these models have been tried.
_CALIBRATIONS = {"hf:google/siglip2-base-patch16-224": (112.67, -16.77)}
_LEAST_BEST = 1e-3
_LEAST_SURE = 3e-4
_NEAR_THE_BEST = 0.015
_NEAR_ITS_NAME = 0.02
_ROUNDS = 2
_REST_PERCENTILE = 65
_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Cut:
    """A picture matches if its embedding reaches the threshold along the direction."""

    direction: Array
    threshold: float

    def passes(self, embeddings: Array) -> Array:
        passing: Array = embeddings @ self.direction >= self.threshold
        return passing


def can_cut(model: ModelInfo | None) -> bool:
    return model is not None and model.source in _CALIBRATIONS


def find_cut(model: ModelInfo, text: Array, best: Array, names: Array, profile: Profile) -> Cut:
    """`best` are the embeddings of the text's best hits. No one threshold on the probability serves.

    So the surest hits show what else to look for, and the cut lies between them and the rest. A hit that
    one of the vocabulary's `names` suits far better is never sure, or "a wolf" would bring all the dogs.
    """
    scale, bias = _CALIBRATIONS[model.source]
    least_best, least_sure = ((np.log(p / (1 - p)) - bias) / scale for p in (_LEAST_BEST, _LEAST_SURE))
    best = best[best @ text >= (best @ names.T).max(axis=1) - _NEAR_ITS_NAME]
    cosines, sample = best @ text, profile.embeddings
    if cosines.max(initial=-1) < least_best:
        return Cut(text, np.inf)
    bar = max(np.sort(cosines)[-3:].mean() - _NEAR_THE_BEST, least_sure)
    cut, sure = Cut(text, bar), best[cosines >= bar]
    for _ in range(_ROUNDS):
        if len(rest := sample[~cut.passes(sample)]) < 2:
            break
        look = profile.whitener @ (sure.mean(axis=0) - sample.mean(axis=0))
        direction = np.sum([each / max(float((sample @ each).std()), 1e-9) for each in (text, look)], axis=0)
        low = np.percentile(rest @ direction, _REST_PERCENTILE)
        threshold = low + _SHARE * ((sure @ direction).mean() - low)
        cut = Cut(direction, min(float(threshold), float(best[cosines.argmax()] @ direction) - 1e-3))
        sure = best[cut.passes(best)]
    return cut
