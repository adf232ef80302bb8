"""Making notions for a collection: from prompts, from a file, or again from a stored one."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import InputError, ModelError
from hvdb.files import StrPath
from hvdb.notions.fitting import MIN_IMAGES, SAMPLE_SIZE, Method, Recipe, fit_notion
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.progress import log
from hvdb.repository.backend import Backend
from hvdb.repository.model import clip_remedies
from hvdb.schema.record import Record

PromptSource = Prompts | StrPath | Iterable[str]


def as_prompts(source: PromptSource) -> Prompts:
    if isinstance(source, Prompts):
        return source
    return Prompts.from_file(source) if isinstance(source, str | os.PathLike) else Prompts.of(source)


def require_spherical(record: Record) -> None:
    if record.curvature:
        raise ModelError(
            "This collection's model is hyperbolic and has no text side: it is searched by its own distance, "
            "and takes no notions."
        )


def from_prompts(
    backend: Backend,
    record: Record,
    name: str,
    source: PromptSource,
    recipe: Recipe,
    embeddings: Array | None = None,
    sample_size: int = SAMPLE_SIZE,
) -> Notion:
    require_spherical(record)
    if embeddings is None:
        prompts = as_prompts(source)
        labels, embedded = prompts.labels, _embed(backend, record, prompts)
    else:
        is_listed = not isinstance(source, Prompts | str | os.PathLike)
        labels = tuple(cast(Iterable[str], source)) if is_listed else as_prompts(source).labels
        Prompts.of(labels)  # only for its checks: every given row is kept
        embedded = _checked(embeddings, len(labels), record.dim)
    return for_collection(
        backend, record, fit_notion(name, labels, embedded, _sample(backend, record, sample_size), recipe)
    )


def refitted(backend: Backend, record: Record, notion: Notion) -> Notion:
    """The notion as it would be made now. A trained one depends on labels, and stays as it is."""
    if not notion.prompts:
        return notion
    recipe = Recipe(cast(Method, notion.method), notion.max_dim, notion.centred, notion.seed)
    images = _sample(backend, record, SAMPLE_SIZE)
    return for_collection(
        backend, record, fit_notion(notion.name, notion.prompts, notion.prompt_embeddings, images, recipe)
    )


def for_collection(backend: Backend, record: Record, notion: Notion) -> Notion:
    model = record.model or (backend.encoder(record).info if backend.model else None)
    return replace(notion, model=model.name, fingerprint=model.fingerprint) if model else notion


def require_fit(backend: Backend, record: Record, notion: Notion) -> Notion:
    """Refuse a notion that was made on another model's embeddings."""
    require_spherical(record)
    model = record.model or (backend.encoder(record).info if backend.model else None)
    if len(notion.matrix) != record.dim or (model and notion.fingerprint not in (None, model.fingerprint)):
        raise ModelError(
            f"The notion {notion.name!r} was made for {notion.model or 'other embeddings'} "
            f"({len(notion.matrix)} dimensions), and this collection holds "
            f"{model.name if model else 'others'} ({record.dim}). Create it again from its prompts.",
            *clip_remedies(model, len(notion.matrix)),
        )
    return notion


def _sample(backend: Backend, record: Record, size: int) -> Array:
    images = backend.sample(record, size)
    if not len(images):
        raise InputError(f"The collection {backend.name!r} is empty. Run `hvdb ingest` first.")
    if len(images) < MIN_IMAGES:
        log.info(
            "With under %d images the notion rests on its prompts alone. `notion index` refits it later.",
            MIN_IMAGES,
        )
    return images


def _embed(backend: Backend, record: Record, prompts: Prompts) -> Array:
    if record.model and not record.model.reads_text:
        raise ModelError(
            f"The model {record.model.name} has no text side. With labels, use `hvdb notion train`."
        )
    embedded = backend.encoder(record).embed_texts([text for group in prompts.groups for text in group])
    starts = np.cumsum([0, *map(len, prompts.groups)])[:-1]
    return unit(np.add.reduceat(embedded, starts))


def _checked(embeddings: Array, count: int, dim: int) -> Array:
    embeddings = np.asarray(embeddings, np.float32)
    if embeddings.shape != (count, dim):
        raise InputError(
            f"The embeddings have shape {embeddings.shape}, and {count} prompts here need {(count, dim)}."
        )
    if not (np.isfinite(embeddings).all() and embeddings.any(axis=1).all()):
        raise InputError("An embedding of a prompt holds NaN, or is all zeros.")
    return unit(embeddings)
