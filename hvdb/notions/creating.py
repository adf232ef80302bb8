"""Fitting a notion to a collection: from prompts, or again from a stored one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError, NotFoundError, Remedy
from hvdb.files import StrPath
from hvdb.geometry.tree import Path
from hvdb.notions.alternatives import Alternatives
from hvdb.notions.compatibility import marked_with_model, require_spherical
from hvdb.notions.completion import find_alternatives
from hvdb.notions.embedding import embed_groups
from hvdb.notions.fitting import Recipe, fit_notion
from hvdb.notions.grounding import MIN_IMAGES
from hvdb.notions.indexing import install, require_free_name
from hvdb.notions.labels import label_field, labelled_assets
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.notions.review import review
from hvdb.notions.teaching import make_lesson
from hvdb.notions.trees import Tree
from hvdb.notions.vocabulary.words import require_word
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel
from hvdb.where import make_filter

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
    """`embeddings` are the prompts' own, where the user has computed them. The model is then left alone."""
    require_spherical(repository)
    if embeddings is None:
        prompts = as_prompts(source)
        embedded = embed_groups(repository, model, prompts.groups)
    else:
        prompts = _prompts_of_rows(source)
        embedded = _checked(embeddings, len(prompts.groups), repository.record.dim)
        recipe = replace(recipe, complete=False)
    whole = replace(source, prompts=prompts) if isinstance(source, Tree) else prompts
    return from_embedded(repository, model, name, whole, recipe, embedded)


def from_embedded(
    repository: Repository,
    model: CollectionModel,
    name: str,
    source: Prompts | Tree,
    recipe: Recipe,
    embedded: Array,
) -> Notion:
    prompts, paths = as_prompts(source), source.paths if isinstance(source, Tree) else ()
    images = fitting_sample(repository, recipe, len(embedded))
    can_complete = recipe.complete and recipe.method == "balanced" and not (paths or recipe.label)
    alternatives = None
    if prompts.word or can_complete:
        alternatives = find_alternatives(prompts, embedded, images, partial(embed_groups, repository, model))
    others = tuple(tuple(group[1:]) for group in prompts.groups)
    notion = replace(
        _fit(
            repository,
            name,
            _Given(prompts.labels, embedded, alternatives, prompts.word),
            images,
            recipe,
            paths,
        ),
        other_wordings=others if any(others) and not prompts.word else (),
        templates=prompts.templates,
    )
    return marked_with_model(repository, model, notion)


def source_of(notion: Notion) -> Prompts | Tree:
    """The prompts or the tree that a notion was made from, with every wording."""
    if notion.word:
        found = replace(require_word(notion.word), patterns=notion.templates)
        return Prompts(found.groups, notion.name, notion.templates, found.name, found.values)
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
    recipe, given = Recipe.of(notion), _Given.of(notion)
    images = fitting_sample(repository, recipe, len(given.labels))
    return replace(
        _fit(repository, notion.name, given, images, recipe, notion.tree),
        other_wordings=notion.other_wordings,
        templates=notion.templates,
        model=notion.model,
        fingerprint=notion.fingerprint,
    )


class _Given(NamedTuple):
    """A notion's prompts. For a word, all of its values are alternatives until the pictures have chosen."""

    labels: tuple[str, ...]
    embeddings: Array
    alternatives: Alternatives | None
    word: str | None

    @classmethod
    def of(cls, notion: Notion) -> "_Given":
        labels, embeddings, others = notion.prompts, notion.prompt_embeddings, notion.alternatives
        if notion.word and others:
            labels, embeddings = labels + others.values, np.vstack([embeddings, others.embeddings])
            others = replace(others, values=labels, embeddings=embeddings)
        return cls(labels, embeddings, others, notion.word)

    def chosen_by(self, images: Array) -> "_Given":
        if not (self.word and self.alternatives):
            return self
        kept = self.alternatives.present(images, self.embeddings[:0])
        return _Given(kept.values, kept.embeddings, self.alternatives.without(kept.values), self.word)


def _fit(
    repository: Repository, name: str, given: _Given, images: Array, recipe: Recipe, paths: tuple[Path, ...]
) -> Notion:
    labels, embeddings, alternatives, word = given.chosen_by(images)
    lesson = None
    if recipe.label:
        _, known, labelled = labelled_assets(repository, recipe.label, make_filter(repository, recipe.where))
        lesson = make_lesson(recipe.label, known, labelled, labels, paths)
    notion = fit_notion(
        name, labels, embeddings, images, recipe, paths, lesson, None if lesson else alternatives
    )
    return replace(notion, word=word, alternatives=alternatives, auto_refit=repository.is_sole_writer)


def _has_column(repository: Repository, label: str) -> bool:
    try:
        label_field(repository, label)
    except NotFoundError:
        return False
    return True


def fitting_sample(repository: Repository, recipe: Recipe, prompts: int) -> Array:
    images = repository.sample(recipe.sample_size(prompts), make_filter(repository, recipe.where)).embeddings
    if not len(images) and recipe.where:
        raise InputError(f"No asset passes {' and '.join(recipe.where)}, so there is nothing to fit to.")
    if not len(images):
        raise InputError(
            f"The collection {repository.name!r} is empty.",
            Remedy("Run {} first.", "`hvdb ingest`", "ingest()"),
        )
    if len(images) < MIN_IMAGES:
        log.info("Until there are %d pictures, the notion rests on its prompts alone.", MIN_IMAGES)
    return images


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
