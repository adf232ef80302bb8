"""`notion train`: a notion from labels, as a metric head on the embeddings already stored."""

from dataclasses import dataclass

import numpy as np

from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.geometry.ball import share_on_radius
from hvdb.geometry.delta import suggest_curvature
from hvdb.geometry.scores import Scores, score_retrieval
from hvdb.notions.making import for_collection, require_spherical
from hvdb.notions.notion import Notion
from hvdb.ports import Device
from hvdb.progress import log
from hvdb.repository.backend import Backend
from hvdb.repository.labels import labelled_points
from hvdb.schema.record import Record
from hvdb.training.holdout import hold_out
from hvdb.training.settings import HeadSettings

_MAX_HELD_OUT = 10_000


@dataclass(frozen=True)
class TrainedNotion:
    notion: Notion
    plain: Scores  # on the held-out points, as the next two are
    trained: Scores
    on_radius: float | None
    held_out: str  # which points those were

    @property
    def is_worse(self) -> bool:
        return self.trained.map_at_r < self.plain.map_at_r


def train_notion(
    backend: Backend,
    record: Record,
    name: str,
    label: str,
    where: Filter,
    settings: HeadSettings,
    device: Device,
) -> TrainedNotion:
    from hvdb.training.head import fit_head

    require_spherical(record)
    ids, labels, embeddings = labelled_points(backend, record, label)
    chosen = {id for points in backend.store.scroll(where, payload=False, batch=4096) for id in points.ids}
    in_scope = np.array([id in chosen for id in ids])
    if len(set(labels[in_scope])) < 2:
        raise InputError(f"Training needs at least 2 values of {label!r}, and the chosen rows have fewer.")
    curvature = None
    if settings.geometry == "hyperbolic":
        is_auto = settings.curvature == "auto"
        curvature = (
            suggest_curvature(embeddings[in_scope], settings.seed) if is_auto else float(settings.curvature)
        )

    # Rows that --where leaves out are the natural test, if they can be scored.
    held, description = ~in_scope, "the rows that --where leaves out"
    if len(set(labels[held])) in (1, held.sum()):
        held, description = (
            np.zeros_like(in_scope),
            "a quarter of the rows, which the stored notion has since seen",
        )
        held[in_scope] = hold_out(labels[in_scope], settings.seed)
    if len(set(labels[held])) == held.sum():
        raise InputError("There are too few labelled points to hold some out. Give each label at least 4.")
    seen = in_scope & ~held
    notion = fit_head(name, embeddings[seen], labels[seen], curvature, settings, device)
    rows = np.flatnonzero(held)[:_MAX_HELD_OUT]
    points = notion.project(embeddings[rows])
    plain, trained = (
        score_retrieval(embeddings[rows], labels[rows]),
        score_retrieval(points, labels[rows], curvature=curvature),
    )
    on_radius = share_on_radius(points, curvature, notion.clip_radius) if curvature else None
    if (held & in_scope).any():
        notion = fit_head(name, embeddings[in_scope], labels[in_scope], curvature, settings, device)
    result = TrainedNotion(for_collection(backend, record, notion), plain, trained, on_radius, description)
    if result.is_worse:
        log.warning(
            "On held-out points %r is worse than plain search. More labels or fewer --steps may help.", name
        )
    return result
