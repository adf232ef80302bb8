"""Fitting a notion again when it no longer suits the collection, unless it has been exported.

A notion keeps the mean of the images that it was fitted on. Seen through its matrix, the collection's mean
moves away from that when other kinds of picture come, and also when the notion was fitted on very few.
"""

import shlex
from dataclasses import replace

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError, StoreError
from hvdb.files import StrPath
from hvdb.notions.creating import refitted
from hvdb.notions.fitting import Recipe
from hvdb.notions.grounding import MIN_IMAGES, Grounding
from hvdb.notions.indexing import replace_fit
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.where import make_filter

SAMPLE_SIZE = 1000  # its own mean is off by about 0.03
MAX_DRIFT = 0.15
_MAX_GAIN_IN_TRUST = 0.3


def drift(notion: Notion, images: Array) -> float:
    """How far the images' mean lies from the notion's centre, as a share of their own spread."""
    features = (images - notion.centre) @ notion.matrix
    return float(np.linalg.norm(features.mean(axis=0)) / max(np.sqrt(features.var(axis=0).sum()), 1e-6))


def refit_stale_notions(repository: Repository) -> None:
    samples: dict[tuple[str, ...], Array] = {}
    for notion in (each for each in StoredNotions(repository).all() if each.prompts):
        try:
            where = make_filter(repository, notion.where)
        except InputError as error:
            log.warning("The notion %r keeps its fit: %s", notion.name, error.cause)
            continue
        if notion.where not in samples:
            samples[notion.where] = repository.sample(SAMPLE_SIZE, where).embeddings
        if len(images := samples[notion.where]) < MIN_IMAGES:
            continue
        has_drifted = _has_drifted(notion, images)
        if notion.auto_refit and (has_drifted or _is_outgrown(notion, repository.count_assets(where))):
            _refit(repository, notion)
        elif has_drifted:
            log.warning(
                "The notion %r is stale, but is left as it is, since an exported file may have to match it. "
                "To fit it again, run `hvdb notion index %s`, or call index_notion().",
                notion.name,
                shlex.quote(notion.name),
            )


def export_notion(repository: Repository, name: str, path: StrPath) -> None:
    """An application may search the notion's vector with the file, so no ingest refits it from now on."""
    notions = StoredNotions(repository)
    notion = notions.get(name)
    notion.save(path)
    if not notion.auto_refit:
        return
    try:
        with repository.store.exclusive():
            present = notions.get(name)
            present.save(path)  # an ingest may just have refitted it
            notions.put(replace(present, auto_refit=False))
    except StoreError as error:
        log.warning("The export of %r is not on record, so an ingest may fit it again: %s", name, error.cause)


def _has_drifted(notion: Notion, images: Array) -> bool:
    if notion.trust < 1:  # its centre is not the mean, and it waits for pictures that show its prompts
        trust = Grounding.of(notion.prompt_embeddings, images, notion.alternatives).trust
        return trust > notion.trust + _MAX_GAIN_IN_TRUST
    return notion.centred and drift(notion, images) > MAX_DRIFT


def _is_outgrown(notion: Notion, assets: int) -> bool:
    """By doubling, so that all the refits of a growing collection together cost twice the last."""
    available = min(assets, Recipe.of(notion).sample_size(len(notion.prompts)))
    return notion.sampled < MIN_IMAGES or available >= 2 * notion.sampled


def _refit(repository: Repository, notion: Notion) -> None:
    log.info("Fitting the notion %r to the collection as it is now.", notion.name)
    try:
        fitted = refitted(repository, notion)
    except InputError as error:  # as when its labels are all gone
        log.warning("The notion %r keeps its fit: %s", notion.name, error.cause)
        return
    if fitted is not notion:
        replace_fit(repository, notion, fitted)
