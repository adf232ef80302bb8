"""How a notion's prompts, and their alternatives, meet a sample of the pictures."""

from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.notions.alternatives import UNSUITED, Alternatives
from hvdb.notions.match import match, trust

MIN_IMAGES = 32  # with fewer, an image is too large a part of the mean, and there is nothing to adapt to
_STRAYS = 0.05  # so few unsuited pictures are rather poor ones than another kind


def are_enough(is_suited: Array) -> bool:
    return bool(np.count_nonzero(is_suited) >= min(MIN_IMAGES, len(is_suited) / 2))


@dataclass(frozen=True)
class Grounding:
    """What to fit to.

    Attributes:
        added: The values that the prompts leave out and the pictures have.
        classes: The embeddings of the prompts, and then of those values.
        is_suited: For each picture, whether it belongs to one of these classes.
        match: How many times better they suit those pictures than random prompts would.
        trust: How far to follow the prompts, from 0 to 1.
    """

    added: tuple[str, ...]
    classes: Array
    is_suited: Array
    match: float
    trust: float

    @classmethod
    def of(cls, prompts: Array, images: Array, alternatives: Alternatives | None) -> "Grounding":
        added: tuple[str, ...] = ()
        everything = is_suited = np.ones(len(images), bool)
        if alternatives:
            present = alternatives.present(images, prompts)
            added, is_suited = present.values, present.choices(images, prompts) != UNSUITED
            prompts = np.vstack([prompts, present.embeddings])
        if not are_enough(is_suited):
            return cls((), prompts[: len(prompts) - len(added)], everything, 0.0, 0.0)
        if is_suited.mean() > 1 - _STRAYS:
            is_suited = everything
        seen = match(images[is_suited], prompts)
        is_known_word = bool(alternatives and alternatives.word)
        return cls(added, prompts, is_suited, seen, trust(seen, is_known_word=is_known_word))
