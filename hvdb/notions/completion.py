"""Finding in the vocabulary what a notion's prompts leave out."""

from dataclasses import replace

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.notions.alternatives import UNSUITED, Alternatives
from hvdb.notions.embedding import Embed
from hvdb.notions.grounding import are_enough
from hvdb.notions.prompts import Prompts
from hvdb.notions.vocabulary.recognising import name_things, recognise
from hvdb.notions.vocabulary.words import EVERYTHING, all_words

_PROBED = 500


def find_alternatives(prompts: Prompts, embedded: Array, images: Array, embed: Embed) -> Alternatives:
    """The other values of the prompts' word, and the means to tell a picture that none of them suits.

    Where the prompts are a whole word, all of its values are offered, for the pictures to choose from.
    """
    sentences = [group[0] for group in prompts.groups]
    are_of_things = needs_things = name_things(sentences)
    alternatives = Alternatives(prompts.word, prompts.values, embedded[: len(prompts.values)], None, 0.0)
    if not prompts.word and (found := recognise(sentences)):
        word, named = found
        needs_things = name_things([group[0] for group in word.groups])
        worded = _in_their_wording(embed(word.groups), embedded, named)
        given = tuple(word.values[number] for number in named.values())
        alternatives = Alternatives(word.name, word.values, worded, None, 0.0).without(given)
    if not (alternatives.word or are_of_things):
        return alternatives
    background, reach = reach_of(images, embed)
    of_things = replace(alternatives, background=background, reach=reach)
    # Where there are hardly any cars, "a red car" is only a way to say red.
    if needs_things or (are_of_things and are_enough(of_things.choices(images, embedded) != UNSUITED)):
        return of_things
    return replace(of_things, background=None)


def reach_of(images: Array, embed: Embed) -> tuple[Array, float]:
    """The mean embedding of broad kinds of things, and how far a picture's best usually scores above it."""
    things = all_words()[EVERYTHING]
    broad = embed(
        tuple(each for each, path in zip(things.groups, things.paths, strict=True) if len(path) <= 2)
    )
    scores = images[:_PROBED] @ broad.T
    return broad.mean(axis=0), float(np.median(scores.max(axis=1) - scores.mean(axis=1)))


def _in_their_wording(values: Array, prompts: Array, named: dict[int, int]) -> Array:
    """The step from "a red thing" to "a red car" also leads from "a blue thing" to about "a blue car"."""
    theirs, ours = (prompts[list(named)], values[list(named.values())]) if named else (prompts, values)
    return unit(values + theirs.mean(axis=0) - ours.mean(axis=0))
