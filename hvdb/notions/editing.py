"""Giving a notion other prompts, and keeping the rest of its recipe."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from hvdb.errors import InputError
from hvdb.notions.creating import PromptSource, as_prompts, from_embedded, from_prompts, source_of
from hvdb.notions.embedding import embed_groups
from hvdb.notions.fitting import Recipe
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.notions.trees import DEFAULT_TEMPLATE, Tree
from hvdb.notions.wording import in_every_template, tidied
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel


def edited(repository: Repository, model: CollectionModel, notion: Notion, source: PromptSource) -> Notion:
    """A prompt that stays keeps its wordings and its embedding. A new one is put into the templates."""
    if not notion.prompts:
        raise InputError(f"{notion.name!r} was trained on labels, and has no prompts to edit.")
    if notion.word:
        return _with_values(repository, model, notion, as_prompts(source).labels)
    before, after = source_of(notion), _worded_like(notion, source)
    if _lines(after) == _lines(before):
        return notion
    old_groups = as_prompts(before).groups
    old_group_of = dict(zip(_lines(before), old_groups, strict=True))
    lines = zip(_lines(after), as_prompts(after).groups, strict=True)
    groups = tuple(old_group_of.get(line, group) for line, group in lines)

    embedding_of = dict(zip(old_groups, notion.prompt_embeddings, strict=True))
    if new := [group for group in groups if group not in embedding_of]:
        embedding_of.update(zip(new, embed_groups(repository, model, new), strict=True))
    embeddings = np.array([embedding_of[group] for group in groups])
    prompts = Prompts(groups, templates=notion.templates)
    whole = Tree(after.paths, prompts) if isinstance(after, Tree) else prompts
    return from_embedded(repository, model, notion.name, whole, Recipe.of(notion), embeddings)


def _with_values(
    repository: Repository, model: CollectionModel, notion: Notion, values: Sequence[str]
) -> Notion:
    """A word's notion shows the bare values. Once they are changed, they are the user's own prompts."""
    if values == notion.prompts:
        return notion
    vocabulary = as_prompts(source_of(notion))
    known = dict(zip(vocabulary.labels, vocabulary.groups, strict=True))
    worded = Prompts.from_templates(notion.templates or DEFAULT_TEMPLATE, values)
    groups = tuple(map(known.get, values, worded.groups))
    return from_prompts(repository, model, notion.name, replace(worded, groups=groups), Recipe.of(notion))


def _worded_like(notion: Notion, source: PromptSource) -> Prompts | Tree:
    if isinstance(source, Tree):
        return Tree.of(source.paths, notion.templates)
    groups = as_prompts(source).groups
    return Prompts(tuple((*in_every_template(first, notion.templates), *rest) for first, *rest in groups))


def _lines(source: Prompts | Tree) -> list[Hashable]:
    """What the user edits: a tree's branches, or each value's first wording."""
    return list(source.paths) if isinstance(source, Tree) else list(map(tidied, source.labels))
