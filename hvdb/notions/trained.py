"""`notion train`: a notion from labels, as a metric head on the embeddings already stored."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.geometry.ball import share_on_radius
from hvdb.geometry.delta import suggest_curvature
from hvdb.geometry.scores import Scores, score_retrieval
from hvdb.notions.compatibility import marked_with_model, require_spherical
from hvdb.notions.indexing import install, require_free_name
from hvdb.notions.labels import labelled_assets
from hvdb.notions.notion import Notion
from hvdb.progress import log
from hvdb.schema.notion import Training
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel
from hvdb.training.holdout import ENOUGH_CLASSES, count_pairs, hold_out, require_pairs
from hvdb.training.settings import HeadSettings
from hvdb.where import Where, as_parts, make_filter

if TYPE_CHECKING:
    from hvdb.training.head import HeadTrainer

_MAX_HELD_OUT = 10_000
_CLASSES_TO_SPARE = 8


@dataclass(frozen=True)
class TrainedNotion:
    """A notion that was trained on labels, and how it did on assets that it had not seen.

    Attributes:
        notion: The notion, as it is stored.
        plain: The scores of plain search on the held-out assets.
        trained: The notion's scores on them.
        on_radius: For a hyperbolic notion, the share of them that lie on the clipping radius.
        held_out: Which assets those were, in words.
        steps: The number of steps that was chosen. With 0, no step improved on the start.
        lr: The learning rate that was chosen.
    """

    notion: Notion
    plain: Scores
    trained: Scores
    on_radius: float | None
    held_out: str
    steps: int = 0
    lr: float = 0.0

    @property
    def is_worse(self) -> bool:
        """Whether plain search has the higher MAP@R."""
        return self.trained.map_at_r < self.plain.map_at_r


def train_notion(
    repository: Repository,
    model: CollectionModel,
    name: str,
    label: str,
    where: Where,
    settings: HeadSettings,
    *,
    overwrite: bool,
) -> TrainedNotion:
    """Train the notion on the assets that pass `where`, score it, and store it."""
    require_free_name(repository, name, overwrite=overwrite)
    require_spherical(repository)
    ids, labels, embeddings = labelled_assets(repository, label)
    passing = repository.store.scroll(make_filter(repository, where), payload=False, batch=4096)
    chosen_ids = {id for points in passing for id in points.ids}
    is_chosen = np.array([id in chosen_ids for id in ids])
    if len(set(labels[is_chosen])) < 2:
        raise InputError(f"Training needs at least 2 values of {label!r}, and the chosen rows have fewer.")
    require_pairs(labels[is_chosen])
    is_held_out, description = _held_out(labels, is_chosen, settings.seed)
    is_seen = is_chosen & ~is_held_out
    require_pairs(labels[is_seen])
    if lone := len(set(labels[is_chosen])) - count_pairs(labels[is_chosen]):
        log.warning("%d values of %r have one row each, so they teach nothing.", lone, label)

    from hvdb.training.head import HeadTrainer, Schedule  # imports torch

    curvature = _curvature(settings, embeddings[is_chosen])
    trainer = HeadTrainer(embeddings, labels, curvature, settings, model.device)
    split = _split_for_choosing(labels, is_seen, is_held_out, settings.seed)
    schedule = trainer.choose(*split) if split else Schedule(0, settings.lr)
    notion = _as_notion(name, trainer, trainer.fit(is_seen, schedule))
    scored = np.flatnonzero(is_held_out)[:_MAX_HELD_OUT]
    result = _score(notion, embeddings[scored], labels[scored], description)
    result = replace(result, steps=schedule.steps, lr=schedule.lr)
    if result.is_worse:
        log.warning(
            "On held-out assets %r is worse than plain search. More labels or a larger --dim may help.", name
        )
    if (is_held_out & is_chosen).any():
        notion = _as_notion(name, trainer, trainer.fit(is_chosen, schedule))
    notion = marked_with_model(repository, model, replace(notion, training=_training(label, where, settings)))
    return replace(result, notion=install(repository, notion, index=True, overwrite=overwrite))


def train_again(repository: Repository, model: CollectionModel, name: str, training: Training) -> None:
    settings = msgspec.structs.asdict(training)
    label, where = settings.pop("label"), settings.pop("where")
    train_notion(repository, model, name, label, where, HeadSettings(**settings), overwrite=True)


def _training(label: str, where: Where, settings: HeadSettings) -> Training | None:
    """None with a store's own filter, which cannot be written down."""
    parts = as_parts(where)
    typed = tuple(part for part in parts if isinstance(part, str))
    return Training(label, typed, **asdict(settings)) if len(typed) == len(parts) else None


def _curvature(settings: HeadSettings, embeddings: Array) -> float | None:
    if settings.geometry != "hyperbolic":
        return None
    if settings.curvature == "auto":
        return suggest_curvature(embeddings, settings.seed)
    return float(settings.curvature)


def _held_out(labels: Array, is_chosen: Array, seed: int) -> tuple[Array, str]:
    """The rows that --where leaves out are the natural test, if they can be scored."""
    left_out = labels[~is_chosen]
    if 1 < len(set(left_out)) < len(left_out):
        return ~is_chosen, "the rows that --where leaves out"
    is_held_out = np.zeros_like(is_chosen)
    is_held_out[is_chosen] = hold_out(labels[is_chosen], seed)
    if len(set(labels[is_held_out])) == is_held_out.sum():
        raise InputError("There are too few labelled assets to hold some out. Give each label at least 4.")
    return is_held_out, "a quarter of the rows, which the stored notion has since seen"


def _split_for_choosing(
    labels: Array, is_seen: Array, is_held_out: Array, seed: int
) -> tuple[Array, Array] | None:
    """Rows to train on and rows to choose a schedule by, if there are enough. Neither is ever reported on."""
    seen = np.flatnonzero(is_seen)
    meets_new_classes = not set(labels[is_held_out]) <= set(labels[seen])
    is_checked = hold_out(labels[seen], seed, _CLASSES_TO_SPARE if meets_new_classes else ENOUGH_CLASSES)
    trained, checked = seen[~is_checked], seen[is_checked][:_MAX_HELD_OUT]
    return (trained, checked) if min(count_pairs(labels[trained]), count_pairs(labels[checked])) > 1 else None


def _as_notion(name: str, trainer: "HeadTrainer", matrix: Array) -> Notion:
    centre = trainer.centre
    return Notion(
        name=name,
        method="trained",
        matrix=matrix,
        centre=centre,
        prompts=(),
        prompt_embeddings=np.empty((0, len(centre)), np.float32),
        text_centre=centre,
        spread=max(float(np.linalg.norm((trainer.embeddings - centre) @ matrix, axis=1).mean()), 1e-6),
        curvature=trainer.curvature,
        max_dim=trainer.settings.dim,
        seed=trainer.settings.seed,
    )


def _score(notion: Notion, embeddings: Array, labels: Array, description: str) -> TrainedNotion:
    points = notion.project(embeddings)
    return TrainedNotion(
        notion=notion,
        plain=score_retrieval(embeddings, labels),
        trained=score_retrieval(points, labels, geometry=notion.manifold),
        on_radius=share_on_radius(points, notion.curvature, notion.clip_radius) if notion.curvature else None,
        held_out=description,
    )
