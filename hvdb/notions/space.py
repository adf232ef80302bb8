"""The space in which a search compares images: the model's own, one notion's, or a blend."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError
from hvdb.geometry import ball
from hvdb.notions.fitting import Recipe, prompt_basis
from hvdb.notions.making import PromptSource, from_prompts, require_fit
from hvdb.notions.notion import Notion
from hvdb.repository.backend import Backend
from hvdb.schema.record import Record

_QUICK_SAMPLE = 2000  # for the centre of a notion that is never stored

NotionRef = str | os.PathLike[str] | Notion
NotionChoice = NotionRef | Sequence[NotionRef] | Mapping[Any, float] | None


@dataclass(frozen=True)
class Space:
    """A blend joins its notions' unit vectors, each scaled by the root of its weight. The result is again
    a unit vector, and its cosine is the weighted mean of theirs."""

    parts: tuple[tuple[Notion, float], ...]  # the weights sum to one
    curvature: float | None

    def embed(self, embeddings: Array, *, text: bool = False) -> Array:
        if not self.parts:
            return embeddings
        return np.concatenate(
            [weight**0.5 * notion.project(embeddings, text=text) for notion, weight in self.parts], axis=-1
        )

    def normalise(self, point: Array) -> Array:
        """A sum of points, made a point again."""
        if not self.parts:
            return unit(point)
        return np.concatenate([weight**0.5 * unit(own) for _, weight, own in self._split(point)], axis=-1)

    def scores(self, query: Array, points: Array) -> Array:
        return (
            -ball.pairwise_distance(query[None], points, self.curvature)[0]
            if self.curvature
            else points @ query
        )

    def back_project(self, queries: Array) -> Array:
        """Directions among the model's embeddings whose inner product orders the cosine's numerator."""
        return unit(
            np.sum(
                [
                    weight**0.5 / notion.spread * own @ notion.matrix.T
                    for notion, weight, own in self._split(queries)
                ],
                axis=0,
            )
        )

    def nearest_prompts(self, points: Array) -> list[str | None]:
        columns = [
            [notion.prompts[best] for best in (own @ notion.prompt_points.T).argmax(axis=1)]
            for notion, _, own in self._split(points)
            if notion.prompts
        ]
        return [" · ".join(column[row] for column in columns) or None for row in range(len(points))]

    def ranked_prompts(self, point: Array, count: int) -> dict[str, list[tuple[str, float]]]:
        """For each notion that has prompts, those nearest to the point, with their cosines."""
        ranked = {}
        for notion, _, own in self._split(point):
            if notion.prompts:
                pairs = zip(notion.prompts, (notion.prompt_points @ unit(own)).tolist(), strict=True)
                ranked[notion.name] = sorted(pairs, key=lambda pair: -pair[1])[:count]
        return ranked

    def _split(self, points: Array) -> list[tuple[Notion, float, Array]]:
        ends = np.cumsum([notion.dim for notion, _ in self.parts])
        return [
            (notion, weight, points[..., end - notion.dim : end])
            for (notion, weight), end in zip(self.parts, ends, strict=True)
        ]


def find_notion(backend: Backend, record: Record, reference: NotionRef) -> Notion:
    """A stored notion by name, a notion file, or a notion itself."""
    if isinstance(reference, Notion):
        stored = backend.shelf.find(reference.name) if reference.vector else None
        return (
            stored
            if stored and stored.vector == reference.vector
            else require_fit(backend, record, reference.unindexed())
        )
    if isinstance(reference, str) and (notion := backend.shelf.find(reference)):
        return notion
    if isinstance(reference, str) and not (os.path.isfile(reference) or reference.endswith(".notion")):
        return backend.shelf.get(reference)
    return require_fit(backend, record, Notion.load(reference))


def make_space(
    backend: Backend,
    record: Record,
    choice: NotionChoice,
    ignore: NotionRef | None = None,
    prompts: PromptSource | None = None,
) -> Space:
    parts = [(find_notion(backend, record, reference), weight) for reference, weight in _weighted(choice)]
    if prompts is not None:
        parts.append(
            (from_prompts(backend, record, "prompts", prompts, Recipe("svd"), sample_size=_QUICK_SAMPLE), 1.0)
        )
    if not all(0 <= weight < math.inf for _, weight in parts) or (
        parts and not any(weight for _, weight in parts)
    ):
        raise InputError(
            "A notion's weight cannot be negative, and one must be above 0. "
            "To leave a notion out, --ignore it."
        )
    parts = [(notion, weight) for notion, weight in parts if weight]
    ignored = find_notion(backend, record, ignore) if ignore else None
    involved = [notion for notion, _ in parts] + ([ignored] if ignored else [])
    for notion in involved:
        if notion.curvature and (len(involved) > 1 or ignored):
            raise InputError(
                f"{notion.name!r} is hyperbolic: its distances are no cosines, "
                "so it cannot be blended or used "
                "with --ignore. Train it with --geometry spherical."
            )
    if ignored:
        parts = _without(ignored, parts)
    total = sum(weight for _, weight in parts)
    return Space(
        tuple((notion, weight / total) for notion, weight in parts),
        parts[0][0].curvature if parts else record.curvature,
    )


def split_weight(text: str) -> tuple[str, float]:
    """NAME:WEIGHT, or a name alone with weight 1."""
    name, _, weight = text.rpartition(":")
    try:
        return (name, float(weight.replace(",", "."))) if name and not os.path.exists(text) else (text, 1.0)
    except ValueError:
        return text, 1.0


def _weighted(choice: NotionChoice) -> list[tuple[NotionRef, float]]:
    if isinstance(choice, Mapping):
        return list(choice.items())
    references = (
        [] if choice is None else [choice] if isinstance(choice, str | os.PathLike | Notion) else choice
    )
    return [split_weight(each) if isinstance(each, str) else (each, 1.0) for each in references]


def _without(ignored: Notion, parts: list[tuple[Notion, float]]) -> list[tuple[Notion, float]]:
    """The same maps, after the directions of the ignored notion are taken out of the embeddings."""
    if any(notion.name == ignored.name for notion, _ in parts):
        raise InputError(f"{ignored.name!r} cannot be both searched by and ignored.")
    width = len(ignored.matrix)
    basis = (
        prompt_basis(ignored.prompt_embeddings, ignored.max_dim)
        if ignored.prompts
        else np.linalg.qr(ignored.matrix)[0]
    )
    if basis.shape[1] >= width:
        raise InputError(f"Ignoring {ignored.name!r} would leave nothing: it spans all {width} dimensions.")
    if not parts:
        zero = np.zeros(width, np.float32)
        parts = [
            (
                replace(
                    ignored, matrix=np.eye(width, dtype=np.float32), centre=zero, text_centre=zero, prompts=()
                ),
                1.0,
            )
        ]
    return [
        (replace(notion.unindexed(), matrix=notion.matrix - basis @ (basis.T @ notion.matrix)), weight)
        for notion, weight in parts
    ]
