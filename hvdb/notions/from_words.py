"""A notion or a tree from one word of the vocabulary."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import xxhash

from hvdb import __version__
from hvdb.errors import FormatError, InputError
from hvdb.files import cache_root, make_own_folder, write_atomically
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
from hvdb.storage.model import CollectionModel

_CACHED_FITS = 64
_PROBED = 64
_SHOWN = 8


def word_notion(repository: Repository, model: CollectionModel, typed: str) -> Notion:
    """Nothing is written to the collection. The fit is cached until the collection changes."""
    prompts = Prompts.from_word(typed)
    file = _cache_file(repository, model, prompts)
    try:
        notion = _read(file)
    except (OSError, FormatError):
        notion = from_prompts(repository, model, typed, prompts, Recipe())
        with suppress(OSError):  # a cache that cannot be written only costs time
            _write(file, notion)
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


def _cache_file(repository: Repository, model: CollectionModel, prompts: Prompts) -> Path:
    """A new picture changes the count. Another collection of the same size has other first pictures."""
    store, info = repository.store, model.info(repository.record)
    vector = repository.record.vector
    key = xxhash.xxh3_128(repr((__version__, info and info.fingerprint, prompts, store.count())).encode())
    if first := next(store.scroll(vectors=[vector], payload=False, batch=_PROBED), None):
        key.update(first.vectors[vector].tobytes())
    return cache_root() / "words" / f"{key.hexdigest()}.notion"


@lru_cache(maxsize=8)
def _read(file: Path) -> Notion:
    return Notion.from_bytes(file.read_bytes(), str(file))


def _write(file: Path, notion: Notion) -> None:
    make_own_folder(file.parent)
    write_atomically(file, notion.to_bytes())
    for old in sorted(file.parent.glob("*.notion"), key=lambda each: each.stat().st_mtime)[:-_CACHED_FITS]:
        old.unlink()
