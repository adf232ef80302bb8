"""Finding the labels that the pictures contradict.

Each asset is judged by the others alone, in two ways whose evidence is added: by a linear discriminant that
is fitted without it, and by the labels of its nearest assets.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from more_itertools import map_reduce

from hvdb.arrays import Array, softmax, unit
from hvdb.catalogue.writing import Heading, check_table_path, write_table
from hvdb.errors import InputError
from hvdb.files import StrPath
from hvdb.filters import Filter
from hvdb.folding import fold
from hvdb.geometry.manifolds import SPHERE, Manifold
from hvdb.notions.labels import labelled_assets
from hvdb.notions.space import Space
from hvdb.progress import log, task
from hvdb.storage.base import Repository
from hvdb.where import NARROW

MIN_EXAMPLES = 4  # of a label, for the others to say what it looks like
MAX_LABELS = 20_000

_FOLDS = 10
_SHRINKAGE = 1.0  # of the covariance toward its mean variance
_DISCRIMINANT_WEIGHT = 0.2
_VOTERS = 20
_MAX_ELECTORATE = 20_000  # in a larger collection the nearest are sought in a sample
_VOTE_TEMPERATURE = 0.1
_LEAST_VOTE = 0.02
_ROWS_AT_ONCE = 512
_HEADINGS = [Heading("id"), Heading("label"), Heading("likely"), Heading("doubt", "float"), Heading("path")]


@dataclass(frozen=True)
class Doubt:
    """An asset that looks more like those with another label than like those with its own.

    Attributes:
        id: Its key.
        label: The label that it has.
        likely: The label that its picture suggests. This one is model-labelled.
        doubt: From 0.5, where the two fit alike, to 1.
        path: Its first picture.
    """

    id: str | int
    label: str
    likely: str
    doubt: float
    path: str | None


def audit(
    repository: Repository, space: Space, label: str, where: Filter, out: StrPath | None
) -> list[Doubt]:
    """The most doubtful first."""
    if out:
        check_table_path(out, _HEADINGS)
    doubts = _doubts(repository, space, label, where)
    if out:
        rows = ((str(each.id), each.label, each.likely, each.doubt, each.path) for each in doubts)
        write_table(out, _HEADINGS, rows)
    return doubts


def _doubts(repository: Repository, space: Space, label: str, where: Filter) -> list[Doubt]:
    ids, labels, embeddings = labelled_assets(repository, label, where)
    names, classes = _classes(labels)
    rows = np.flatnonzero(classes >= 0)
    if not 2 <= len(names) <= MAX_LABELS:
        raise InputError(
            f"An audit needs 2 to {MAX_LABELS:,} values of {label!r} that at least {MIN_EXAMPLES} assets "
            f"share, and there are {len(names):,}.",
            *([NARROW] if len(names) > MAX_LABELS else []),
        )
    if rare := len(ids) - len(rows):
        log.warning("%d assets are not judged, as fewer than %d have their label.", rare, MIN_EXAMPLES)
        embeddings = embeddings[rows]
    likely, margins = judge(embeddings, classes[rows], space)
    doubted = np.argsort(-margins, kind="stable")[: np.count_nonzero(margins > 0)]
    if 4 * len(doubted) > len(rows):
        log.warning(
            "The pictures contradict %d%% of the labels. The model may not see %r, so trust few.",
            100 * len(doubted) // len(rows),
            label,
        )
    hits = repository.hits(ids[row] for row in rows[doubted])
    return [
        Doubt(hit.id, labels[row], names[other], round(float(1 / (1 + np.exp(-margin))), 4), hit.path)
        for row, other, margin in zip(rows[doubted], likely[doubted], margins[doubted], strict=True)
        if (hit := hits.get(ids[row]))
    ]


def judge(embeddings: Array, classes: Array, space: Space) -> tuple[Array, Array]:
    """For each row, the best class but its own, and the log of the odds of that class against its own."""
    centred = embeddings - embeddings.mean(axis=0)
    points, geometry = (space.embed(embeddings), space.geometry) if space.notions else (unit(centred), SPHERE)
    likely, margins = np.empty(len(classes), int), np.empty(len(classes))
    electorate = _Electorate(points, classes, geometry)
    with task("Auditing", len(classes)) as advance:
        for rows, logits in _held_out_logits(centred, classes):
            evidence = _DISCRIMINANT_WEIGHT * logits + np.log(electorate.votes(rows) + _LEAST_VOTE)
            own = np.arange(len(rows)), classes[rows]
            for_own, evidence[own] = evidence[own], -np.inf
            likely[rows], margins[rows] = evidence.argmax(axis=1), evidence.max(axis=1) - for_own
            advance(len(rows))
    return likely, margins


def _classes(labels: Array) -> tuple[list[str], Array]:
    """Each class in its commonest spelling, and each row's class, or -1 if its label is too rare."""
    counts = Counter(labels)
    spellings = map_reduce((label for label, _ in counts.most_common()), fold)
    usual = [group for group in spellings.values() if sum(counts[each] for each in group) >= MIN_EXAMPLES]
    number_of = {label: number for number, group in enumerate(usual) for label in group}
    return [group[0] for group in usual], np.array([number_of.get(label, -1) for label in labels])


def _held_out_logits(vectors: Array, classes: Array) -> Iterator[tuple[Array, Array]]:
    """Blocks of rows, with the logits of a discriminant fitted to other folds. Each class is spread out."""
    by_class = np.argsort(classes, kind="stable")
    all_counts, all_sums, all_products = _moments(vectors, classes, np.arange(len(classes)))
    for held_out in (by_class[start::_FOLDS] for start in range(min(_FOLDS, len(classes)))):
        counts, sums, products = _moments(vectors, classes, held_out)
        counts, sums, products = all_counts - counts, all_sums - sums, all_products - products
        means = sums / counts[:, None]
        covariance = (products - sums.T @ means) / counts.sum()
        ridge = max(_SHRINKAGE * np.trace(covariance) / len(covariance), 1e-9)
        weights = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
        bias = np.log(counts) - (means * weights.T).sum(axis=1) / 2
        for rows in _blocks(held_out):
            yield rows, vectors[rows] @ weights + bias


def _moments(vectors: Array, classes: Array, chosen: Array) -> tuple[Array, Array, Array]:
    """Of the chosen rows: each class's count and sum, and the sum of all outer products."""
    class_count, width = classes.max() + 1, vectors.shape[1]
    sums, products = np.zeros((class_count, width)), np.zeros((width, width))
    for rows in _blocks(chosen):
        block = vectors[rows].astype(float)
        np.add.at(sums, classes[rows], block)
        products += block.T @ block
    return np.bincount(classes[chosen], minlength=class_count), sums, products


def _blocks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))


class _Electorate:
    """The rows whose labels count as votes on their neighbours'."""

    def __init__(self, points: Array, classes: Array, geometry: Manifold) -> None:
        self._points, self._geometry = points, geometry
        self._rows = np.random.default_rng(0).permutation(len(points))[:_MAX_ELECTORATE]
        self._voters, self._classes = points[self._rows], classes[self._rows]
        self._class_count = classes.max() + 1

    def votes(self, rows: Array) -> Array:
        """For each row, each class's share of the votes of its nearest others."""
        scores = self._geometry.scores(self._points[rows], self._voters)
        scores[rows[:, None] == self._rows] = -np.inf
        count = min(_VOTERS, len(self._rows) - 1)
        nearest = np.argpartition(scores, -count, axis=1)[:, -count:]
        weights = softmax(np.take_along_axis(scores, nearest, axis=1) / _VOTE_TEMPERATURE)
        votes = np.zeros((len(rows), self._class_count))
        np.add.at(votes, (np.arange(len(rows))[:, None], self._classes[nearest]), weights)
        return votes
