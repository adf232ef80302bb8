"""What a picture may be if it is none of a notion's prompts: a value that they leave out, or other things."""

from dataclasses import dataclass, replace

import numpy as np

from hvdb.arrays import Array

UNSUITED = -1
_FEWEST_PICTURES = 4
_MANY_PICTURES = 300  # among fewer, one gives a word a value, and two add one to prompts
_LEAD = 0.2  # of the reach: what a value needs over the prompts, so that a synonym parts no class
_LEAST_RISE = 0.55  # of the reach: what a prompt needs over the background, to suit a picture


@dataclass(frozen=True, eq=False)
class Alternatives:
    """A notion carries these, so that it can tag and be fitted again without its model.

    Attributes:
        word: The word of the vocabulary that the prompts are about, if one was found.
        values: Its values that are not among the prompts.
        embeddings: A row for each.
        background: The mean embedding of things in general. None if the prompts suit any picture.
        reach: How far a picture's best name usually scores above that mean, with this model.
    """

    word: str | None
    values: tuple[str, ...]
    embeddings: Array
    background: Array | None
    reach: float

    def choices(self, images: Array, prompts: Array, *, favours_prompts: bool = True) -> Array:
        """For each picture, its number among the prompts and then the values, or UNSUITED."""
        own, others = images @ prompts.T, images @ self.embeddings.T
        best: Array = np.hstack([own, others - favours_prompts * _LEAD * self.reach]).argmax(axis=1)
        if self.background is None:
            return best
        rise = np.hstack([own, others]).max(axis=1) - images @ self.background
        return np.where(rise >= _LEAST_RISE * self.reach, best, UNSUITED)

    def present(self, images: Array, prompts: Array) -> "Alternatives":
        """The values that enough pictures choose, the commonest first. With the prompts, at least two."""
        few = 2 if len(prompts) else 1
        kept, fewest = self, _FEWEST_PICTURES if len(images) >= _MANY_PICTURES else few
        for least in sorted({1, min(2, fewest), fewest}):  # step by step, so that rare ones can unite
            choices = kept.choices(images, prompts) - len(prompts)
            counts = np.bincount(choices[choices >= 0], minlength=len(kept.values))
            wanted = max(np.count_nonzero(counts >= least), 2 - len(prompts))
            kept = kept._taking(np.argsort(-counts, kind="stable")[:wanted].tolist())
        return kept

    def only(self, values: tuple[str, ...]) -> "Alternatives":
        return self._taking(list(map(self.values.index, values)))

    def without(self, values: tuple[str, ...]) -> "Alternatives":
        return self._taking([row for row, value in enumerate(self.values) if value not in values])

    def _taking(self, rows: list[int]) -> "Alternatives":
        return replace(self, values=tuple(self.values[row] for row in rows), embeddings=self.embeddings[rows])

    def is_sound(self, width: int) -> bool:
        has_rows = self.embeddings.shape == (len(self.values), width)
        return has_rows and (self.background is None or self.background.shape == (width,))
