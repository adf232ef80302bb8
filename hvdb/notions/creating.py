"""Fitting a notion to a collection: from prompts, or again from a stored one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError, ModelError, NotFoundError, Remedy
from hvdb.files import StrPath
from hvdb.geometry.tree import Path
from hvdb.notions.compatibility import marked_with_model, require_spherical
from hvdb.notions.fitting import MIN_IMAGES, Recipe, fit_notion
from hvdb.notions.indexing import install, require_free_name
from hvdb.notions.labels import label_reader, labelled_assets
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.notions.review import review
from hvdb.notions.teaching import make_lesson
from hvdb.notions.trees import Tree
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

PromptSource = Prompts | Tree | StrPath | Iterable[str]


def as_prompts(source: PromptSource) -> Prompts:
    if isinstance(source, Tree):
        return source.prompts
    if isinstance(source, Prompts):
        return source
    return Prompts.from_file(source) if isinstance(source, str | os.PathLike) else Prompts.of(source)


def create_notion(
    repository: Repository,
    model: CollectionModel,
    name: str,
    prompts: PromptSource,
    recipe: Recipe,
    embeddings: Array | None,
    *,
    index: bool,
    overwrite: bool,
) -> Notion:
    require_free_name(repository, name, overwrite=overwrite)
    notion = from_prompts(repository, model, name, prompts, recipe, embeddings)
    if warning := review(repository, notion).warning:
        log.warning("%s", warning)
    return install(repository, notion, index=index, overwrite=overwrite)


def from_prompts(
    repository: Repository,
    model: CollectionModel,
    name: str,
    source: PromptSource,
    recipe: Recipe,
    embeddings: Array | None = None,
) -> Notion:
    """`embeddings` are the prompts' own, where the user has computed them."""
    require_spherical(repository)
    if embeddings is None:
        prompts = as_prompts(source)
        labels, embedded = prompts.labels, _embed(repository, model, prompts)
    else:
        labels = _labels_of_rows(source)
        embedded = _checked(embeddings, len(labels), repository.record.dim)
    paths = source.paths if isinstance(source, Tree) else ()
    notion = _fit(repository, name, labels, embedded, recipe, paths)
    return marked_with_model(repository, model, notion)


def refitted(repository: Repository, model: CollectionModel, notion: Notion) -> Notion:
    """The notion as it would be made now. One that was trained on labels alone stays as it is."""
    if not notion.prompts:
        return notion
    recipe = Recipe.of(notion)
    if recipe.label and not _has_column(repository, recipe.label):
        log.warning(
            "There is no column %r here, so %r now rests on its prompts alone.", recipe.label, notion.name
        )
        recipe = replace(recipe, label=None)
    fitted = _fit(repository, notion.name, notion.prompts, notion.prompt_embeddings, recipe, notion.tree)
    return marked_with_model(repository, model, fitted)


def _fit(
    repository: Repository,
    name: str,
    prompts: tuple[str, ...],
    embedded: Array,
    recipe: Recipe,
    paths: tuple[Path, ...],
) -> Notion:
    images = _sample(repository, recipe.sample_size(len(prompts)))
    lesson = None
    if recipe.label:
        _, labels, labelled = labelled_assets(repository, recipe.label)
        lesson = make_lesson(recipe.label, labels, labelled, prompts, paths)
    return fit_notion(name, prompts, embedded, images, recipe, paths, lesson)


def _has_column(repository: Repository, label: str) -> bool:
    try:
        label_reader(repository, label)
    except NotFoundError:
        return False
    return True


def _sample(repository: Repository, size: int) -> Array:
    images = repository.sample(size).embeddings
    if not len(images):
        raise InputError(
            f"The collection {repository.name!r} is empty.",
            Remedy("Run {} first.", "`hvdb ingest`", "ingest()"),
        )
    if len(images) < MIN_IMAGES:
        log.info(
            "With under %d images the notion rests on its prompts alone. `notion index` refits it later.",
            MIN_IMAGES,
        )
    return images


def _embed(repository: Repository, model: CollectionModel, prompts: Prompts) -> Array:
    """One embedding for each label: the mean of its texts."""
    record = repository.record
    if record.model and not record.model.reads_text:
        raise ModelError(
            f"The model {record.model.name} has no text side.",
            Remedy("With labels, use {}.", "`hvdb notion train`", "train_notion()"),
        )
    embedded = model.encoder(record).embed_texts([text for group in prompts.groups for text in group])
    group_starts = np.cumsum([0, *map(len, prompts.groups)])[:-1]
    return unit(np.add.reduceat(embedded, group_starts))


def _labels_of_rows(source: PromptSource) -> tuple[str, ...]:
    """A list is kept whole, repeats too, so that it still matches the rows of its embeddings."""
    is_list = isinstance(source, Iterable) and not isinstance(source, str)
    labels = tuple(cast(Iterable[str], source)) if is_list else as_prompts(source).labels
    Prompts.of(labels)  # only for its checks
    return labels


def _checked(embeddings: Array, count: int, dim: int) -> Array:
    embeddings = np.asarray(embeddings, np.float32)
    if embeddings.shape != (count, dim):
        raise InputError(
            f"The embeddings have shape {embeddings.shape}, and {count} prompts here need {(count, dim)}."
        )
    if not (np.isfinite(embeddings).all() and embeddings.any(axis=1).all()):
        raise InputError("An embedding of a prompt holds NaN, or is all zeros.")
    return unit(embeddings)
