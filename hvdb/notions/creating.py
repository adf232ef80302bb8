"""Fitting a notion to a collection: from prompts, or again from a stored one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError, ModelError, NotFoundError, Remedy
from hvdb.files import StrPath
from hvdb.geometry.tree import Path
from hvdb.notions.compatibility import marked_with_model, require_spherical
from hvdb.notions.fitting import MIN_IMAGES, Recipe, fit_notion
from hvdb.notions.indexing import install, require_free_name
from hvdb.notions.labels import label_field, labelled_assets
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
        embedded = embed_groups(repository, model, prompts.groups)
    else:
        prompts = _prompts_of_rows(source)
        embedded = _checked(embeddings, len(prompts.groups), repository.record.dim)
    paths = source.paths if isinstance(source, Tree) else ()
    notion = _fit(repository, name, prompts, embedded, recipe, paths)
    return marked_with_model(repository, model, notion)


def source_of(notion: Notion) -> Prompts | Tree:
    """The prompts or the tree that a notion was made from, with every wording."""
    others = notion.other_wordings or [()] * len(notion.prompts)
    groups = tuple((first, *rest) for first, rest in zip(notion.prompts, others, strict=True))
    prompts = Prompts(groups, templates=notion.templates)
    return Tree(notion.tree, prompts) if notion.tree else prompts


def refitted(repository: Repository, notion: Notion) -> Notion:
    """The notion as it would be made now. It stays as it is if it was trained, or its labels are not here."""
    if not notion.prompts:
        return notion
    if notion.label and not _has_column(repository, notion.label):
        log.info("%r keeps its fit, as the column %r that taught it is not here.", notion.name, notion.label)
        return notion
    prompts = as_prompts(source_of(notion))
    fitted = _fit(repository, notion.name, prompts, notion.prompt_embeddings, Recipe.of(notion), notion.tree)
    return replace(fitted, model=notion.model, fingerprint=notion.fingerprint)


def _fit(
    repository: Repository,
    name: str,
    prompts: Prompts,
    embedded: Array,
    recipe: Recipe,
    paths: tuple[Path, ...],
) -> Notion:
    images = _sample(repository, recipe.sample_size(len(prompts.groups)))
    lesson = None
    if recipe.label:
        _, labels, labelled = labelled_assets(repository, recipe.label)
        lesson = make_lesson(recipe.label, labels, labelled, prompts.labels, paths)
    others = tuple(tuple(group[1:]) for group in prompts.groups)
    return replace(
        fit_notion(name, prompts.labels, embedded, images, recipe, paths, lesson),
        other_wordings=others if any(others) else (),
        templates=prompts.templates,
        auto_refit=repository.is_sole_writer,
    )


def _has_column(repository: Repository, label: str) -> bool:
    try:
        label_field(repository, label)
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
        log.info("Until there are %d pictures, the notion rests on its prompts alone.", MIN_IMAGES)
    return images


def embed_groups(repository: Repository, model: CollectionModel, groups: Sequence[Sequence[str]]) -> Array:
    """One embedding for each group: the mean of its texts."""
    record = repository.record
    if record.model and not record.model.reads_text:
        raise ModelError(
            f"The model {record.model.name} has no text side.",
            Remedy("With labels, use {}.", "`hvdb notion train`", "train_notion()"),
        )
    embedded = model.encoder(record).embed_texts([text for group in groups for text in group])
    group_starts = np.cumsum([0, *map(len, groups)])[:-1]
    return unit(np.add.reduceat(embedded, group_starts))


def _prompts_of_rows(source: PromptSource) -> Prompts:
    """A list is kept whole, repeats too, so that it still matches the rows of its embeddings."""
    if isinstance(source, str) or not isinstance(source, Iterable):
        return as_prompts(source)
    texts = list(source)
    Prompts.of(texts)  # only for its checks
    return Prompts(tuple((text,) for text in texts))


def _checked(embeddings: Array, count: int, dim: int) -> Array:
    embeddings = np.asarray(embeddings, np.float32)
    if embeddings.shape != (count, dim):
        raise InputError(
            f"The embeddings have shape {embeddings.shape}, and {count} prompts here need {(count, dim)}."
        )
    if not (np.isfinite(embeddings).all() and embeddings.any(axis=1).all()):
        raise InputError("An embedding of a prompt holds NaN, or is all zeros.")
    return unit(embeddings)
