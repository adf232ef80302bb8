"""`hvdb overview`: what a collection holds, and the words by which it varies most."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from more_itertools import map_reduce

from hvdb.analysis.tree_map import SAMPLE_SIZE as MAP_SAMPLE_SIZE
from hvdb.analysis.tree_map import TreeMap, map_of_named
from hvdb.arrays import Array
from hvdb.filters import Filter
from hvdb.geometry.tree import Path
from hvdb.notions.completion import find_alternatives
from hvdb.notions.embedding import Embed, embed_groups
from hvdb.notions.grounding import MIN_IMAGES, Grounding
from hvdb.notions.heads import SEPARATOR
from hvdb.notions.match import centred_scores, match
from hvdb.notions.naming import UNNAMED, name_pictures
from hvdb.notions.prompts import Prompts
from hvdb.notions.vocabulary.words import all_words, aspects
from hvdb.schema.hit import Hit
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel

SAMPLE_SIZE = 10_000
_EXAMPLES = 5
_WORD_SAMPLE_SIZE = 1000
_WORDS = 5
_LEAST_MATCH = 1.5


@dataclass(frozen=True)
class Group:
    """The assets that show one kind of thing. The name is model-labelled, and may be wrong.

    Attributes:
        name: A word of the vocabulary, or "other" for the assets that have no sure name.
        count: How many, with those of its children.
        examples: Up to five that suit the name best.
        children: The narrower groups, the largest first. An asset that is surely none of them is in none.
    """

    name: str
    count: int
    examples: list[Hit]
    children: list["Group"]


@dataclass(frozen=True)
class Overview:
    """What a collection holds.

    Attributes:
        groups: The broadest groups, the largest first.
        notions: Up to five words by which the pictures vary, the strongest first. Each can be a `notion`.
        count: The number of assets.
        sampled: How many were looked at. If that is fewer, the groups' counts are estimates.
    """

    groups: list[Group]
    notions: list[str]
    count: int
    sampled: int


def overview(repository: Repository, model: CollectionModel, where: Filter) -> Overview:
    embed = cache(partial(embed_groups, repository, model))
    ids, _, images = repository.sample(SAMPLE_SIZE, where)
    if not ids:
        return Overview([], [], 0, 0)
    names, count = name_pictures(images, embed), repository.count_assets(where)
    paths = [path or (UNNAMED,) for path in names.paths]

    def groups(rows: Sequence[int], level: int) -> list[Group]:
        found = []
        by_name = map_reduce((row for row in rows if paths[row][level:]), lambda row: paths[row][level])
        for name, members in by_name.items():
            hits = repository.hits(ids[row] for row in members[:_EXAMPLES])
            examples = [
                hits[ids[row]].scored(float(names.cosines[row]), SEPARATOR.join(paths[row]))
                for row in members[:_EXAMPLES]
                if ids[row] in hits
            ]
            found.append(
                Group(name, round(len(members) * count / len(ids)), examples, groups(members, level + 1))
            )
        return sorted(found, key=lambda group: (group.name == UNNAMED, -group.count, group.name))

    words = _telling_words(images[:: -(-len(images) // _WORD_SAMPLE_SIZE)], names.paths, embed)
    return Overview(groups(np.argsort(-names.cosines).tolist(), 0), words, count, len(ids))


def overview_map(repository: Repository, model: CollectionModel, where: Filter) -> TreeMap:
    """The same groups as the overview's, on the disk."""
    ids, _, images = repository.sample(SAMPLE_SIZE, where)
    if not ids:
        return TreeMap([((), (0.0, 0.0))], [])
    names = name_pictures(images, partial(embed_groups, repository, model))
    shown = range(0, len(ids), -(-len(ids) // MAP_SAMPLE_SIZE))
    hits = repository.hits(ids[row] for row in shown)
    rows = [row for row in shown if ids[row] in hits]
    scored = [hits[ids[row]].scored(float(names.cosines[row])) for row in rows]
    return map_of_named(scored, [names.paths[row] for row in rows], images[rows])


def _telling_words(images: Array, paths: Sequence[Path], embed: Embed) -> list[str]:
    """Each next word is judged on what the earlier ones leave unexplained, so that none repeats another."""
    if len(images) < MIN_IMAGES:
        return []
    kinds = map_reduce((name for path in paths for name in path[:-1]), str, reducefunc=len)
    large = [name for name, count in kinds.items() if 5 * count > len(paths) and name in all_words()]
    grounded = {word: _grounding(word, images, embed) for word in (*aspects(), *large)}
    chosen: list[str] = []
    while len(chosen) < _WORDS:
        strengths = {
            word: match(images[each.is_suited], each.classes) * float(each.is_suited.mean()) ** 0.25
            for word, each in grounded.items()
            if each.match > _LEAST_MATCH and word not in chosen
        }
        best = max(strengths, key=strengths.__getitem__, default=None)
        if best is None or strengths[best] < _LEAST_MATCH:
            break
        chosen.append(best)
        images = _without_class_means(images, centred_scores(images, grounded[best].classes).argmax(axis=1))
    return chosen


def _grounding(word: str, images: Array, embed: Embed) -> Grounding:
    prompts = Prompts.from_word(word)
    embedded = embed(prompts.groups)
    pool = find_alternatives(prompts, embedded, images, embed)
    return Grounding.of(embedded[:0], images, pool)


def _without_class_means(images: Array, classes: Array) -> Array:
    members = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    residual: Array = images - members @ (members.T @ images / members.sum(axis=0).clip(min=1)[:, None])
    return residual
