"""The shape of a collection in a space, from a sample: as a chart, and as a number."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.geometry.delta import Hyperbolicity, hyperbolicity
from hvdb.notions.space import Space
from hvdb.repository.base import Repository
from hvdb.repository.labels import label_reader

if TYPE_CHECKING:
    from PIL.Image import Image

_SAMPLED_ASSETS = 10_000


def plot(repository: Repository, space: Space, label: str | None, where: Filter) -> Image:
    from hvdb.analysis.charts import scatter  # imports matplotlib

    read_label = label_reader(repository, label) if label else None
    sample = repository.sample(_SAMPLED_ASSETS, where, payload=True)
    if not sample.ids:
        raise InputError("There are no points to draw.")
    labels = (
        [each or "(none)" for each in map(read_label, sample.ids, sample.payloads)] if read_label else None
    )
    return scatter(
        space.embed(sample.embeddings), labels, space.geometry, f"{repository.name}: {space.title}"
    )


def delta(repository: Repository, space: Space, where: Filter, seed: int) -> Hyperbolicity:
    embeddings = repository.sample(_SAMPLED_ASSETS, where).embeddings
    return hyperbolicity(space.embed(embeddings), space.geometry, seed=seed)
