"""Embed the vocabulary with the default model, for the package. It takes some minutes on two cores."""

import numpy as np

from hvdb import registry
from hvdb.arrays import unit
from hvdb.notions.vocabulary.embedded import write_embeddings
from hvdb.notions.vocabulary.words import all_words
from hvdb.ports import Runtime
from hvdb.storage.model import DEFAULT_MODEL

encoder = registry.open_encoder(DEFAULT_MODEL, Runtime("cpu"))
groups = list(dict.fromkeys(group for word in all_words().values() for group in word.groups))
rows = iter(encoder.embed_texts([text for group in groups for text in group]))
means = np.array([np.mean([next(rows) for _ in group], axis=0) for group in groups])
write_embeddings(encoder.info.fingerprint, groups, unit(means))
