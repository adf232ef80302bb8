"""How much the model sees of some prompts in some pictures, told without labels."""

import numpy as np

from hvdb.arrays import Array, unit

_CHANCE_DRAWS = 200  # random prompts in all, in sets of the notion's size
_UNSEEN, _SEEN = 1.1, 1.4
_BENEFIT_OF_DOUBT = 1.2  # a word of the vocabulary is known to be visible, if only faintly, as viewpoint is


def centred_scores(images: Array, prompts: Array) -> Array:
    scores: Array = unit(images - images.mean(axis=0)) @ unit(prompts - prompts.mean(axis=0)).T
    return scores


def match(images: Array, prompts: Array) -> float:
    """How many times better a picture's best prompt suits it than the best of as many random ones."""
    sets = max(1, _CHANCE_DRAWS // len(prompts))
    drawn = np.random.default_rng(0).standard_normal((sets, *prompts.shape), np.float32)
    random = unit(drawn - drawn.mean(axis=1, keepdims=True)).reshape(-1, prompts.shape[1])
    by_chance = (unit(images - images.mean(axis=0)) @ random.T).reshape(len(images), sets, -1).max(axis=2)
    return float(centred_scores(images, prompts).max(axis=1).mean()) / max(float(by_chance.mean()), 1e-9)


def trust(match: float, *, is_known_word: bool) -> float:
    """From 0, where a notion had better rank as plain search does, to 1."""
    weighed = match * (_BENEFIT_OF_DOUBT if is_known_word else 1)
    return min(max((weighed - _UNSEEN) / (_SEEN - _UNSEEN), 0), 1)
