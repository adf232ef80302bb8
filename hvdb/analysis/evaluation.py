"""`hvdb eval`: plain search and notions side by side, and the baselines of the notion paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hvdb import progress
from hvdb.arrays import Array, unit
from hvdb.filters import Filter
from hvdb.geometry.manifolds import Manifold
from hvdb.geometry.rerank import HyperbolicReranker
from hvdb.geometry.scores import Scores, score_retrieval
from hvdb.notions.choosing import NotionRef, find_notion
from hvdb.notions.notion import Notion
from hvdb.ports import Device
from hvdb.repository.base import Repository
from hvdb.repository.labels import labelled_assets
from hvdb.repository.model import CollectionModel

SEEDS = 5


@dataclass(frozen=True)
class EvalRow:
    """How well one way of searching finds the assets with the query's label.

    Attributes:
        name: "plain", a notion's name, or a baseline's.
        rerank: Whether the results were re-ranked.
        scores: The metrics. For a baseline, their mean over five seeds.
        deviation: For a baseline, their standard deviation.
    """

    name: str
    rerank: bool
    scores: Scores
    deviation: Scores | None = None


def evaluate_collection(
    repository: Repository,
    model: CollectionModel,
    label: str,
    references: Sequence[NotionRef],
    where: Filter,
    *,
    rerank: bool,
    baselines: bool,
) -> list[EvalRow]:
    notions = [find_notion(repository, model, reference) for reference in references]
    _, labels, embeddings = labelled_assets(repository, label, where)
    rows = evaluate(embeddings, labels, repository.geometry, notions, rerank=rerank)
    if baselines:
        rows += evaluate_baselines(embeddings, labels, notions, model.device)
    return rows


def evaluate(
    embeddings: Array, labels: Array, geometry: Manifold, notions: Sequence[Notion], *, rerank: bool
) -> list[EvalRow]:
    """`geometry` is that of the embeddings."""

    def score(name: str, points: Array, manifold: Manifold) -> list[EvalRow]:
        rows = [EvalRow(name, False, score_retrieval(points, labels, geometry=manifold))]
        if rerank and manifold.has_directions:
            rows.append(EvalRow(name, True, score_retrieval(points, labels, reranker=HyperbolicReranker())))
        return rows

    with progress.task("Scoring", 1 + len(notions)) as advance:
        rows = score("plain", embeddings, geometry)
        advance(1)
        for notion in notions:
            rows += score(notion.name, notion.project(embeddings), notion.manifold)
            advance(1)
    return rows


def evaluate_baselines(
    embeddings: Array, labels: Array, notions: Sequence[Notion], device: Device, dim: int = 128
) -> list[EvalRow]:
    """The baselines that need prompts are run for each notion that has some."""
    from hvdb.analysis import baselines  # imports torch
    from hvdb.training.devices import torch_device

    where = torch_device(device)
    methods = baselines.without_prompts(embeddings, labels, dim, where)
    for notion in notions:
        if notion.prompts:
            own = baselines.from_prompts(embeddings, notion.prompt_embeddings, notion.max_dim, where)
            methods |= {f"{notion.name}: {name}": method for name, method in own.items()}
    rows = []
    with progress.task("Baselines", SEEDS * len(methods)) as advance:
        for name, method in methods.items():
            runs = []
            for seed in range(SEEDS):
                runs.append(score_retrieval(unit(method(seed)), labels))
                advance(1)
            rows.append(EvalRow(name, False, *mean_and_deviation(runs)))
    return rows


def mean_and_deviation(runs: Sequence[Scores]) -> tuple[Scores, Scores]:
    table = np.array([list(run.columns().values()) for run in runs])

    def scores(row: list[float]) -> Scores:
        return Scores(
            row[0], row[1], row[2], row[3], dict(zip(runs[0].recall, row[4:], strict=True)), runs[0].queries
        )

    return scores(table.mean(axis=0).tolist()), scores(table.std(axis=0).tolist())
