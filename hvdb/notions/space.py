"""The space in which a search compares images: the model's own, one notion's, or a blend."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.geometry.manifolds import Manifold
from hvdb.notions.notion import Notion


class Weighted(NamedTuple):
    notion: Notion
    weight: float


@dataclass(frozen=True)
class Space:
    """A blend joins its notions' unit vectors, each scaled by the root of its weight.

    The result is again a unit vector, and its cosine is the weighted mean of theirs.
    """

    notions: tuple[Weighted, ...]  # the weights sum to one; with none, this is the model's own space
    geometry: Manifold

    @property
    def title(self) -> str:
        return " + ".join(notion.name for notion, _ in self.notions) or "plain"

    @property
    def indexed_notion(self) -> Notion | None:
        """The notion whose stored vector is this very space, if there is one."""
        if len(self.notions) == 1 and self.notions[0].notion.indexed:
            return self.notions[0].notion
        return None

    def embed(self, embeddings: Array, *, text: bool = False) -> Array:
        if not self.notions:
            return embeddings
        pieces = [weight**0.5 * notion.project(embeddings, text=text) for notion, weight in self.notions]
        return np.concatenate(pieces, axis=-1)

    def normalise(self, point: Array) -> Array:
        """A sum of points, made a point again."""
        if not self.notions:
            return unit(point)
        pieces = [weight**0.5 * unit(piece) for (_, weight), piece in self._split(point)]
        return np.concatenate(pieces, axis=-1)

    def scores(self, query: Array, points: Array) -> Array:
        scores: Array = self.geometry.scores(query[None], points)[0]
        return scores

    def back_project(self, queries: Array) -> Array:
        """Directions among the model's embeddings whose inner product orders the cosine's numerator."""
        directions = [
            weight**0.5 * notion.direction_of(piece) for (notion, weight), piece in self._split(queries)
        ]
        return unit(np.sum(directions, axis=0))

    def pieces(self, points: Array) -> list[Array]:
        """Of points of a blend, each notion's own."""
        return [unit(piece) for _, piece in self._split(points)]

    def nearest_prompts(self, points: Array) -> list[str | None]:
        """For each point, the nearest prompt of each notion that has some, or its path in a tree."""
        nearest: list[list[str]] = [[] for _ in points]
        for (notion, _), piece in self._split(points):
            if notion.prompts:
                for prompts, description in zip(nearest, notion.describe(piece), strict=True):
                    prompts.append(description)
        return [" · ".join(filter(None, prompts)) or None for prompts in nearest]

    def ranked_prompts(self, point: Array, count: int) -> dict[str, list[tuple[str, float]]]:
        """For each notion that has prompts, those nearest to the point, with their `prompt_scores`."""
        ranked = {}
        for (notion, _), piece in self._split(point):
            if notion.prompts:
                pairs = zip(notion.prompts, notion.prompt_scores(piece).tolist(), strict=True)
                ranked[notion.name] = sorted(pairs, key=lambda pair: -pair[1])[:count]
        return ranked

    def _split(self, points: Array) -> list[tuple[Weighted, Array]]:
        """Each notion, with its own columns of the points."""
        ends = np.cumsum([notion.dim for notion, _ in self.notions])
        return [
            (each, points[..., end - each.notion.dim : end])
            for each, end in zip(self.notions, ends, strict=True)
        ]
