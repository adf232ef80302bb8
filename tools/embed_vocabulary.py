"""Embed the vocabulary with the default model, for the package. It takes some minutes on two cores."""

from hvdb import registry
from hvdb.notions.embedding import group_means
from hvdb.notions.vocabulary.embedded import write_embeddings
from hvdb.notions.vocabulary.words import all_words
from hvdb.ports import Runtime
from hvdb.storage.model import DEFAULT_MODEL

encoder = registry.open_encoder(DEFAULT_MODEL, Runtime("cpu"))
groups = list(dict.fromkeys(group for word in all_words().values() for group in word.groups))
write_embeddings(encoder.info.fingerprint, groups, group_means(encoder.embed_texts, groups))
