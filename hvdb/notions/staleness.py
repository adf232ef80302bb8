"""Whether a notion still suits the collection.

A notion keeps the mean of the images that it was fitted on. Seen through its matrix, the collection's mean
moves away from that when other kinds of picture come, and also when the notion was fitted on very few.
"""

import shlex

import numpy as np

from hvdb.arrays import Array
from hvdb.notions.fitting import MIN_IMAGES
from hvdb.notions.notion import Notion
from hvdb.progress import log
from hvdb.storage.base import Repository

SAMPLE_SIZE = 1000  # its own mean is off by about 0.03
MAX_DRIFT = 0.15


def drift(notion: Notion, images: Array) -> float:
    """How far the images' mean lies from the notion's centre, as a share of their own spread."""
    features = (images - notion.centre) @ notion.matrix
    return float(np.linalg.norm(features.mean(axis=0)) / max(np.sqrt(features.var(axis=0).sum()), 1e-6))


def warn_of_stale_notions(repository: Repository, notions: list[Notion]) -> None:
    refittable = [notion for notion in notions if notion.prompts and notion.centred]
    if not refittable:
        return
    images = repository.sample(SAMPLE_SIZE).embeddings
    if len(images) < MIN_IMAGES:
        return
    for notion in refittable:
        if drift(notion, images) > MAX_DRIFT:
            log.warning(
                "The notion %r is stale: the collection is no longer like the one that it was fitted on. "
                "To fit it again, run `hvdb notion index %s`, or call index_notion().",
                notion.name,
                shlex.quote(notion.name),
            )
