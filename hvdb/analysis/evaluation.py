"""`hvdb eval`: plain search and notions side by side, and the baselines of the notion paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hvdb import progress
from hvdb.arrays import Array, unit
from hvdb.geometry.rerank import HyperbolicReranker
from hvdb.geometry.scores import Scores, score_retrieval
from hvdb.notions.notion import Notion
from hvdb.ports import Device

SEEDS = 5


@dataclass(frozen=True)
class EvalRow:
    name: str
    rerank: bool
    scores: Scores
    deviation: Scores | None = None  # over seeds, where `scores` is their mean


def evaluate(
    embeddings: Array, labels: Array, curvature: float | None, notions: Sequence[Notion], *, rerank: bool
) -> list[EvalRow]:
    spaces = [("plain", None, curvature), *((notion.name, notion, notion.curvature) for notion in notions)]
    rows = []
    with progress.task("Scoring", len(spaces)) as advance:
        for name, notion, c in spaces:
            points = notion.project(embeddings) if notion else embeddings
            for reranker in (None,) if c or not rerank else (None, HyperbolicReranker()):
                scores = score_retrieval(points, labels, curvature=c, reranker=reranker)
                rows.append(EvalRow(name, reranker is not None, scores))
            advance(1)
    return rows


def evaluate_baselines(
    embeddings: Array, labels: Array, notions: Sequence[Notion], device: Device, dim: int = 128
) -> list[EvalRow]:
    """The baselines that need prompts are run for each notion that has some."""
    from hvdb.training import baselines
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
