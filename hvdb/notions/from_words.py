"""A notion or a tree from one word of the vocabulary."""

from functools import partial

from hvdb.errors import InputError
from hvdb.notions.completion import find_alternatives
from hvdb.notions.creating import fitting_sample, from_prompts
from hvdb.notions.embedding import embed_groups
from hvdb.notions.fitting import Recipe
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.notions.review import doubt_about
from hvdb.notions.trees import Tree
from hvdb.notions.vocabulary.words import require_word
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.derived import derived
from hvdb.storage.model import CollectionModel

_SHOWN = 8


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
        log.info("%s", _understood(notion))
    return notion


def _understood(notion: Notion) -> str:
    values = ", ".join(notion.prompts[:_SHOWN])
    more = f", and {len(notion.prompts) - _SHOWN} more" if notion.prompts[_SHOWN:] else ""
    return f"By {notion.word}, the pictures are: {values}{more}."


def word_tree(repository: Repository, model: CollectionModel, typed: str, where: tuple[str, ...]) -> Tree:
    """The kinds that the pictures have. One that has others below it keeps its own pictures as a leaf."""
    word, prompts = require_word(typed), Prompts.from_word(typed)
    embed = partial(embed_groups, repository, model)
    images = fitting_sample(repository, Recipe(where=where), len(word.values))
    embedded = embed(word.groups)
    present = find_alternatives(prompts, embedded, images, embed).present(images, embedded[:0])
    rows = sorted(map(word.values.index, present.values)) if word.paths else []
    top = min(map(len, word.paths), default=1) - 1
    paths = [word.paths[row][top:] for row in rows]
    parents = {path[:level] for path in paths for level in range(1, len(path))}
    if not parents:
        raise InputError(f"These pictures show no kinds within kinds of {typed!r}. Make a flat notion of it.")
    leaves = tuple((*path, f"other {path[-1]}") if path in parents else path for path in paths)
    return Tree(leaves, Prompts(tuple(word.groups[row] for row in rows)), typed)


def _parse(data: bytes) -> Notion:
    return Notion.from_bytes(data, "A cached notion")
