"""From prompt embeddings, and a sample of the collection, to a notion."""

from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np

from hvdb.arrays import Array, softmax, unit
from hvdb.errors import InputError, Remedy
from hvdb.geometry import lorentz
from hvdb.geometry.tree import Path, place_leaves
from hvdb.notions.alternatives import Alternatives
from hvdb.notions.balanced import fit_balanced
from hvdb.notions.grounding import MIN_IMAGES, Grounding
from hvdb.notions.heads import Head, TreeHead
from hvdb.notions.indirect import fit_indirect
from hvdb.notions.notion import Notion
from hvdb.notions.teaching import Lesson

Method = Literal["balanced", "adaptive", "indirect", "svd"]

SAMPLE_SIZE = 10_000
MAX_DIM = 1024
MIN_TREE_DIM = 4

_TEMPERATURE = 0.25
_ROUNDS = 3
_SHRINKAGE = 0.3
_PROMPT_SHARE = 0.4
_PLAIN_SHARE = 0.25
_BALL_SHARE = 0.25  # of a tree's dimensions


@dataclass(frozen=True)
class Recipe:
    method: Method = "balanced"
    dim: int = 128
    center: bool = True
    seed: int = 0
    label: str | None = None
    complete: bool = True
    where: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"The method is one of {', '.join(get_args(Method))}, not {self.method!r}.")
        if not 1 <= self.dim <= MAX_DIM or self.seed < 0:
            raise InputError(f"A notion has 1 to {MAX_DIM:,} dimensions, and a seed that is not negative.")
        if self.label and self.method != "balanced":
            raise _needs_balanced("learn from labels", self.method)

    @classmethod
    def of(cls, notion: Notion) -> "Recipe":
        method = cast(Method, notion.method)
        return cls(
            method, notion.max_dim, notion.centred, notion.seed, notion.label, notion.complete, notion.where
        )

    def sample_size(self, prompts: int) -> int:
        """With few prompts, "balanced" reads few enough images to be fitted during a search."""
        if self.method != "balanced" or self.label:
            return SAMPLE_SIZE
        return min(max(3000, 25 * prompts), SAMPLE_SIZE)


def fit_notion(
    name: str,
    labels: tuple[str, ...],
    prompts: Array,
    images: Array,
    recipe: Recipe,
    paths: tuple[Path, ...] = (),
    lesson: Lesson | None = None,
    alternatives: Alternatives | None = None,
) -> Notion:
    """`prompts` and `images` are unit embeddings. With `paths`, the prompts are the leaves of a tree."""
    ball_dim = _ball_dim(recipe) if paths else 0
    dim = recipe.dim - ball_dim
    basis = prompt_basis(prompts, dim)
    if not basis.shape[1]:
        raise InputError(
            "The model reads all these prompts as the same. Make them differ in words that it knows."
        )
    is_large = len(images) >= MIN_IMAGES
    centre = images.mean(axis=0) if recipe.center and is_large else np.zeros(prompts.shape[1])
    centre = centre.astype(np.float32)
    head: Head | None = None
    added: tuple[str, ...] = ()
    trust = 1.0
    if recipe.method == "indirect":
        matrix = fit_indirect(prompts, dim, recipe.seed)
    elif recipe.method == "balanced" and is_large and images.var(axis=0).sum() > 1e-8:
        grounding = Grounding.of(prompts, images, alternatives)
        added, classes = grounding.added, grounding.classes
        trust = 1.0 if paths or lesson else grounding.trust  # a tree or labels say more than the prompts do
        centre *= trust  # plain search is not centred
        matrix, head = fit_balanced(
            classes, prompt_basis(classes, dim), images, centre, dim, lesson, grounding.is_suited, trust
        )
    elif recipe.method == "adaptive" and is_large:
        matrix = adapt(prompts, basis, images, dim)
    elif recipe.method == "balanced" or basis.shape[1] == 1:  # along one axis, every cosine is 1 or −1
        matrix = _with_plain_view(basis, dim, recipe.seed)
    else:
        matrix = basis
    matrix = matrix.astype(np.float32)
    if paths:
        leaves = lorentz.to_ball(place_leaves(paths, ball_dim, recipe.seed)).astype(np.float32)
        weights, bias = (head.weights, head.bias) if head else _labels_by_text(prompts, matrix)
        head = TreeHead(weights, bias, leaves, paths)
    spread = float(np.linalg.norm((images - centre) @ matrix, axis=1).mean()) if len(images) else 1.0
    return Notion(
        name=name,
        method=recipe.method,
        matrix=matrix,
        centre=centre,
        prompts=labels,
        prompt_embeddings=prompts,
        text_centre=prompts.mean(axis=0) if recipe.center else np.zeros_like(centre),
        spread=max(spread, 1e-6),
        curvature=1.0 if paths else None,
        max_dim=recipe.dim,
        centred=recipe.center,
        seed=recipe.seed,
        head=head,
        label=recipe.label,
        sampled=len(images),
        complete=recipe.complete,
        where=recipe.where,
        alternatives=alternatives,
        added=added,
        trust=trust,
    )


def _ball_dim(recipe: Recipe) -> int:
    if recipe.method != "balanced":
        raise _needs_balanced("make a tree", recipe.method)
    if recipe.dim < MIN_TREE_DIM:
        raise InputError(f"A tree needs at least {MIN_TREE_DIM} dimensions.")
    return max(2, int(_BALL_SHARE * recipe.dim))


def _needs_balanced(ability: str, method: str) -> InputError:
    return InputError(
        f"The method {method!r} cannot {ability}.", Remedy("Leave out {}.", "--method", "method=")
    )


def _with_plain_view(basis: Array, dim: int, seed: int) -> Array:
    """The prompts' directions, and a faint random view of the rest. It needs no images."""
    width, named = basis.shape
    others = np.random.default_rng(seed).standard_normal((width, min(dim, width) - named))
    rest = np.linalg.qr(np.hstack([basis, others]))[0][:, named:]
    return np.hstack([basis, _PLAIN_SHARE * np.sqrt(width / max(rest.shape[1], 1)) * rest])


def _labels_by_text(prompts: Array, matrix: Array) -> tuple[Array, Array]:
    """A head's weights and bias where there are no images to fit them to."""
    weights = 20 * unit((prompts - prompts.mean(axis=0)) @ matrix).T
    return weights.astype(np.float32), np.zeros(len(prompts), np.float32)


def prompt_basis(prompts: Array, dim: int) -> Array:
    """Orthonormal columns along which the prompts differ: at most one fewer than there are prompts."""
    _, strengths, directions = np.linalg.svd(prompts - prompts.mean(axis=0), full_matrices=False)
    basis: Array = directions[: min(dim, np.count_nonzero(strengths > 1e-4))].T
    return basis


def adapt(prompts: Array, basis: Array, images: Array, dim: int) -> Array:
    """Let the prompts label the images softly, then find the directions that best separate those labels.

    Prompts say how texts differ; this finds how the collection's images differ in the same respect. Each
    round labels the images again in the space found, with half a vote left to the prompts.
    """
    centred = images - images.mean(axis=0)
    covariance = (centred.T @ centred / len(centred)).astype(np.float64)
    if np.trace(covariance) < 1e-8:  # all one picture
        return basis
    logits = from_text = _standardised(centred @ unit(prompts - prompts.mean(axis=0)).T)
    for _ in range(_ROUNDS):
        matrix, means = _discriminant(centred, covariance, softmax(logits / _TEMPERATURE), basis.shape[1])
        logits = (from_text + _standardised(unit(centred @ matrix) @ unit(means @ matrix).T)) / 2
    # The prompts' own directions keep the fine differences that decide the very first hits.
    parts = ((matrix, 1.0), (basis, _PROMPT_SHARE))
    joined: Array = np.hstack([each * share / max((centred @ each).std(), 1e-9) for each, share in parts])
    if joined.shape[1] > dim:
        joined = joined @ np.linalg.eigh(joined.T @ covariance @ joined)[1][:, ::-1][:, :dim]
    return joined


def _discriminant(centred: Array, covariance: Array, shares: Array, dim: int) -> tuple[Array, Array]:
    """Linear discriminant analysis on soft labels: the matrix, and each label's mean."""
    count, width = centred.shape
    means = shares.T @ centred / (shares.sum(axis=0)[:, None] + 1e-6)
    between = (means.T * shares.mean(axis=0)) @ means
    ridge = (_SHRINKAGE + width / (4 * count)) * np.trace(covariance) / width  # more where images are few
    variances, axes = np.linalg.eigh(covariance - between + ridge * np.eye(width))
    whiten = axes / np.sqrt(variances)
    ratios, directions = np.linalg.eigh(whiten.T @ between @ whiten)
    ratios = ratios[::-1][:dim].clip(min=0)
    return (whiten @ directions[:, ::-1][:, :dim] * (ratios / (1 + ratios)) ** 0.25).astype(np.float32), means


def _standardised(logits: Array) -> Array:
    scaled: Array = logits / max(float(logits.std()), 1e-9)
    return scaled
