"""`hvdb eval`: plain search and notions side by side, and the baselines of the notion paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hvdb import progress
from hvdb.arrays import Array, unit
from hvdb.errors import InputError
from hvdb.filters import Filter
from hvdb.geometry.manifolds import Manifold
from hvdb.geometry.rerank import default_reranker
from hvdb.geometry.scores import QueryScores, Scores, score_queries, score_retrieval
from hvdb.notions.build_space import NotionRef, find_notion
from hvdb.notions.creating import refitted
from hvdb.notions.heads import SEPARATOR
from hvdb.notions.labels import labelled_assets
from hvdb.notions.notion import Notion
from hvdb.notions.teaching import match_labels
from hvdb.ports import Device
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

SEEDS = 5
MAX_SEEDS = 100
# Every point is a query while that makes at most so many pairs, which is up to 10,000 points.
_MAX_PAIRS = 100_000_000
_MIN_QUERIES = 1000


@dataclass(frozen=True)
class EvalRow:
    """How well one way of searching finds the assets with the query's label.

    Attributes:
        name: "plain", a notion's name, or a baseline's.
        rerank: Whether the results were re-ranked.
        scores: The metrics. With several seeds, as for a baseline, their mean.
        deviation: With several seeds, their standard deviation.
        margin: Where the queries are a sample, half the width of each metric's 95% interval.
        classes: The metrics of each label's queries. A baseline has none.
        levels: If a tree is among the notions, the metrics at each of its levels, from the top down.
    """

    name: str
    rerank: bool
    scores: Scores
    deviation: Scores | None = None
    margin: Scores | None = None
    classes: dict[str, Scores] = field(default_factory=dict)
    levels: tuple[Scores, ...] = ()


@dataclass(frozen=True)
class Exam:
    """What all rows are scored on."""

    embeddings: Array
    labels: Array
    level_labels: Sequence[Array]
    queries: Array
    possible_queries: int

    @classmethod
    def of(
        cls, embeddings: Array, labels: Array, level_labels: Sequence[Array], queries: int | None
    ) -> "Exam":
        labels = labels.astype(str)
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        possible = np.flatnonzero(sizes[classes] > 1)
        wanted = queries or max(_MAX_PAIRS // len(labels), _MIN_QUERIES)
        if wanted < len(possible):
            log.info("Scoring a random %s of the %s queries.", f"{wanted:,}", f"{len(possible):,}")
        chosen = np.sort(np.random.default_rng(0).permutation(possible)[:wanted])
        return cls(embeddings, labels, level_labels, chosen, len(possible))

    def rows(self, name: str, points: Array, geometry: Manifold, rerank: bool) -> list[EvalRow]:
        reranker = default_reranker(has_notion=points is not self.embeddings)
        rerankers = [None, reranker] if rerank and geometry.has_directions else [None]
        labellings = [self.labels, *self.level_labels]
        results = score_queries(points, labellings, rerankers, geometry=geometry, queries=self.queries)
        is_sample = len(self.queries) < self.possible_queries
        return [
            EvalRow(
                name,
                used is not None,
                own.mean(),
                margin=own.margin(self.possible_queries) if is_sample else None,
                classes=dict(self._by_class(own)),
                levels=tuple(level.mean() for level in levels),
            )
            for used, (own, *levels) in zip(rerankers, results, strict=True)
        ]

    def _by_class(self, scores: QueryScores) -> Iterator[tuple[str, Scores]]:
        names, classes, sizes = np.unique(self.labels[scores.rows], return_inverse=True, return_counts=True)
        members = np.split(np.argsort(classes), np.cumsum(sizes)[:-1])
        for name, rows in zip(names.tolist(), members, strict=True):
            yield name, scores.take(rows).mean()


def evaluate_collection(
    repository: Repository,
    model: CollectionModel,
    label: str,
    references: Sequence[NotionRef],
    where: Filter,
    *,
    rerank: bool,
    baselines: bool,
    seeds: int | None,
    queries: int | None,
) -> list[EvalRow]:
    if not (seeds is None or 1 <= seeds <= MAX_SEEDS) or not (queries is None or queries > 0):
        raise InputError(f"Give 1 to {MAX_SEEDS} seeds, and at least one query.")
    notions = [find_notion(repository, model, reference) for reference in references]
    _, labels, embeddings = labelled_assets(repository, label, where)
    tree = next((notion for notion in notions if notion.tree), None)
    exam = Exam.of(embeddings, labels, labels_by_level(tree, labels) if tree else (), queries)
    with progress.task("Scoring", 1 + len(notions)) as advance:
        rows = exam.rows("plain", embeddings, repository.geometry, rerank)
        advance(1)
        for notion in notions:
            if notion.label and notion.label.casefold() == label.casefold():
                log.warning("%r was taught by these labels, so its scores flatter it.", notion.name)
            runs = [
                exam.rows(notion.name, each.project(embeddings), each.manifold, rerank)
                for each in _with_seeds(repository, notion, seeds or 1)
            ]
            rows += map(_mean_row, zip(*runs, strict=True))
            advance(1)
    if baselines:
        rows += _evaluate_baselines(exam, notions, model.device, seeds or SEEDS)
    return rows


def labels_by_level(tree: Notion, labels: Array) -> list[Array]:
    """For each level of a tree, the node above each label. A label that is no leaf is its own node."""
    names, classes = np.unique(labels.astype(str), return_inverse=True)
    leaf_of = match_labels(names.tolist(), tree.prompts, tree.tree)
    if strays := [name for name in names.tolist() if name not in leaf_of]:
        log.warning("%d labels are no leaves of %r, such as %r.", len(strays), tree.name, strays[0])
    if not leaf_of:
        return []
    paths = [tree.tree[leaf_of[name]] if name in leaf_of else ("", name) for name in names.tolist()]
    return [
        np.array([SEPARATOR.join(path[:level] if path[0] else path) for path in paths])[classes]
        for level in range(1, max(map(len, tree.tree)) + 1)
    ]


def _with_seeds(repository: Repository, notion: Notion, seeds: int) -> Iterator[Notion]:
    """The notion itself, and then fitted anew with the next seeds."""
    yield notion
    if seeds > 1 and not (notion.tree or notion.method == "indirect"):
        log.info("%r is scored once: only a tree, or the method indirect, is refitted by seed.", notion.name)
        return
    for offset in range(1, seeds):
        yield refitted(repository, replace(notion, seed=notion.seed + offset))


def _mean_row(runs: Sequence[EvalRow]) -> EvalRow:
    if len(runs) == 1:
        return runs[0]
    scores, deviation = mean_and_deviation([run.scores for run in runs])
    classes = {name: mean_and_deviation([run.classes[name] for run in runs])[0] for name in runs[0].classes}
    levels = tuple(mean_and_deviation(level)[0] for level in zip(*(run.levels for run in runs), strict=True))
    return replace(runs[0], scores=scores, deviation=deviation, classes=classes, levels=levels)


def _evaluate_baselines(
    exam: Exam, notions: Sequence[Notion], device: Device, seeds: int, dim: int = 128
) -> list[EvalRow]:
    """The baselines that need prompts are run for each notion that has some."""
    from hvdb.analysis import baselines  # imports torch
    from hvdb.training.devices import torch_device

    where = torch_device(device)
    methods = baselines.without_prompts(exam.embeddings, exam.labels, dim, where)
    for notion in notions:
        if notion.prompts:
            own = baselines.from_prompts(exam.embeddings, notion.prompt_embeddings, notion.max_dim, where)
            methods |= {f"{notion.name}: {name}": method for name, method in own.items()}
    rows = []
    with progress.task("Baselines", seeds * len(methods)) as advance:
        for name, method in methods.items():
            runs = []
            for seed in range(seeds):
                runs.append(score_retrieval(unit(method(seed)), exam.labels, queries=exam.queries))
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
