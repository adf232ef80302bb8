"""From prompt embeddings, and a sample of the collection, to a notion."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hvdb.arrays import Array, softmax, unit
from hvdb.errors import InputError
from hvdb.notions.indirect import fit_indirect
from hvdb.notions.notion import Notion

Method = Literal["adaptive", "indirect", "svd"]

SAMPLE_SIZE = 10_000
MIN_IMAGES = 32  # with fewer, an image is too large a part of the mean, and there is nothing to adapt to
MAX_DIM = 1024

_TEMPERATURE = 0.25
_ROUNDS = 3
_SHRINKAGE = 0.3
_PROMPT_SHARE = 0.4


@dataclass(frozen=True)
class Recipe:
    method: Method = "adaptive"
    dim: int = 128
    center: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"The method is one of {', '.join(get_args(Method))}, not {self.method!r}.")
        if not 1 <= self.dim <= MAX_DIM or self.seed < 0:
            raise InputError(f"A notion has 1 to {MAX_DIM:,} dimensions, and a seed that is not negative.")


def fit_notion(name: str, labels: tuple[str, ...], prompts: Array, images: Array, recipe: Recipe) -> Notion:
    """`prompts` and `images` are unit embeddings."""
    basis = prompt_basis(prompts, recipe.dim)
    if not basis.shape[1]:
        raise InputError(
            "The model reads all these prompts as the same. Make them differ in words that it knows."
        )
    is_large = len(images) >= MIN_IMAGES
    if recipe.method == "indirect":
        matrix = fit_indirect(prompts, recipe.dim, recipe.seed)
    elif recipe.method == "adaptive" and is_large:
        matrix = adapt(prompts, basis, images, recipe.dim)
    else:
        matrix = basis
    centre = images.mean(axis=0) if recipe.center and is_large else np.zeros(prompts.shape[1])
    matrix, centre = matrix.astype(np.float32), centre.astype(np.float32)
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
        max_dim=recipe.dim,
        centred=recipe.center,
        seed=recipe.seed,
    )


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
