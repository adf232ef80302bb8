"""A notion or a tree from one word of the vocabulary."""

import shlex
from functools import partial

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError, Remedy
from hvdb.notions.creating import fitting_sample, from_prompts
from hvdb.notions.embedding import embed_groups
from hvdb.notions.fitting import Recipe
from hvdb.notions.naming import UNNAMED, all_names, name_pictures
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.notions.review import doubt_about
from hvdb.notions.tags import prompt_shares
from hvdb.notions.trees import Tree
from hvdb.notions.vocabulary.words import require_word
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.derived import derived
from hvdb.storage.model import CollectionModel

_SHOWN = 8
_COUNTED = 200


def word_notion(repository: Repository, model: CollectionModel, typed: str) -> Notion:
    """Nothing is written to the collection. The fit is cached until the collection changes."""
    prompts = Prompts.from_word(typed)
    info = model.info(repository.record)
    notion = derived(
        repository,
        repr((info and info.fingerprint, prompts)),
        lambda: from_prompts(repository, model, typed, prompts, Recipe()).to_bytes(),
        _parse,
    )
    if doubt := doubt_about(typed, notion.trust):
        log.warning("%s", doubt)
    else:
        log.info("%s", _understood(notion, repository.sample(_COUNTED).embeddings))
    return notion


def _understood(notion: Notion, sample: Array) -> str:
    """The commonest values first."""
    commonest = np.argsort(-prompt_shares(notion, sample).sum(axis=0), kind="stable")
    values = ", ".join(notion.prompts[row] for row in commonest[:_SHOWN])
    more = f", and {len(notion.prompts) - _SHOWN} more" if notion.prompts[_SHOWN:] else ""
    return f"By {notion.word}, the pictures are: {values}{more}."


def word_tree(repository: Repository, model: CollectionModel, typed: str, where: tuple[str, ...]) -> Tree:
    """The overview's groups under the word. The pictures of other things get a branch of their own."""
    word = require_word(typed)
    flat = Remedy(
        "Make a flat notion with {}.", f"`hvdb notion create {shlex.quote(typed)}`", "create_notion()"
    )
    if not word.paths:
        raise InputError(f"A tree needs a kind of thing, such as animal, and {typed!r} is an aspect.", flat)
    images = fitting_sample(repository, Recipe(where=where), len(word.values))
    named = sorted(set(name_pictures(images, partial(embed_groups, repository, model)).paths) - {()})
    top = word.paths[0][:-1]
    inside = [path for path in named if path[: len(top)] == top and path != top]
    if len(inside) < 2:
        raise InputError(f"The pictures show fewer than two kinds of {typed!r}, so they make no tree.")
    parents = {path[:level] for path in inside for level in range(len(path))}
    # Where a group has narrower ones, its own pictures need a leaf too.
    leaves = {path: (*path, f"other {path[-1]}") if path in parents else path for path in inside}
    leaves = {path: leaf[max(len(top) - 1, 0) :] for path, leaf in leaves.items()}
    outside = {path[:2] for path in named if path not in leaves} - parents
    leaves |= {path: (UNNAMED, path[-1]) for path in sorted(outside)}
    groups = tuple(map(all_names().__getitem__, leaves))
    return Tree(
        tuple(leaves.values()), Prompts(groups, values=tuple(leaf[-1] for leaf in leaves.values())), typed
    )


def _parse(data: bytes) -> Notion:
    return Notion.from_bytes(data, "A cached notion")
