"""From wordings to one embedding for each value."""

from collections.abc import Callable, Sequence

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.errors import ModelError, Remedy
from hvdb.notions.vocabulary.embedded import shipped_embeddings
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

Groups = Sequence[Sequence[str]]
Embed = Callable[[Groups], Array]


def embed_groups(repository: Repository, model: CollectionModel, groups: Groups) -> Array:
    """For each group, the mean of its texts. The model is loaded only for what the package lacks."""
    info = model.info(repository.record)
    if info and not info.reads_text:
        raise ModelError(
            f"The model {info.name} has no text side.",
            Remedy("With labels, use {}.", "`hvdb notion train`", "train_notion()"),
        )
    fingerprint = info.fingerprint if info else ""
    return embed_with(fingerprint, lambda texts: model.encoder(repository.record).embed_texts(texts), groups)


def embed_with(fingerprint: str, embed_texts: Callable[[list[str]], Array], groups: Groups) -> Array:
    rows = shipped_embeddings(fingerprint, groups)
    if missing := [number for number in range(len(groups)) if number not in rows]:
        rows.update(zip(missing, group_means(embed_texts, [groups[each] for each in missing]), strict=True))
    return np.array([rows[number] for number in range(len(groups))], np.float32)


def group_means(embed_texts: Callable[[list[str]], Array], groups: Groups) -> Array:
    embedded = embed_texts([text for group in groups for text in group])
    return unit(np.add.reduceat(embedded, np.cumsum([0, *map(len, groups)])[:-1]))
