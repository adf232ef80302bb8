"""The shape of a collection in a space, from a sample: as a chart, and as a number."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.geometry.delta import Hyperbolicity, hyperbolicity
from hvdb.media import decode
from hvdb.notions.heads import TreeHead
from hvdb.notions.labels import label_reader
from hvdb.notions.space import Space
from hvdb.storage.base import Repository

if TYPE_CHECKING:
    from PIL.Image import Image

_SAMPLED_ASSETS = 10_000


def plot(repository: Repository, space: Space, label: str | None, where: Filter) -> Image:
    from hvdb.analysis.charts import scatter  # imports matplotlib
    from hvdb.analysis.tree_chart import THUMBNAIL_SIDE, draw_tree

    read_label = label_reader(repository, label) if label else None
    sample = repository.sample(_SAMPLED_ASSETS, where, payload=True)
    if not sample.ids:
        raise InputError("There are no assets to draw.")
    labels = (
        [each or "(none)" for each in map(read_label, sample.ids, sample.payloads)] if read_label else None
    )
    points, title = space.embed(sample.embeddings), f"{repository.name}: {space.title}"
    head = space.notions[0].notion.head if space.notions else None
    if not isinstance(head, TreeHead):
        return scatter(points, labels, space.geometry, title)

    def thumbnail(row: int) -> Image | None:
        hit = repository.to_hit(sample.ids[row], sample.payloads[row])
        try:
            return decode(hit.path, THUMBNAIL_SIDE, time=hit.time).image if hit.path else None
        except InputError:  # the chart needs none of the files
            return None

    return draw_tree(head, points, labels, title, thumbnail)


def delta(repository: Repository, space: Space, where: Filter, seed: int) -> Hyperbolicity:
    embeddings = repository.sample(_SAMPLED_ASSETS, where).embeddings
    return hyperbolicity(space.embed(embeddings), space.geometry, seed=seed)
