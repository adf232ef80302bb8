"""Telling from their text what a user's prompts are about."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from more_itertools import longest_common_prefix, map_reduce

from hvdb.geometry.tree import Path
from hvdb.notions.vocabulary.words import EVERYTHING, Word, all_words, folded, synonyms
from hvdb.notions.wording import differing_words

_LONGEST_NAME = 3  # in words
_LEAST_SHARE = 0.25  # of the prompts, for a word to be theirs
# A picture can be of a dog, and also on a beach and a painting. So these rule no picture out.
_NO_SUBJECTS = ("people", "scenery", "room", "artwork", "document")


class Recognised(NamedTuple):
    word: Word  # with only the values that are worth offering
    named: dict[int, int]  # for a prompt that names one of them, its number


def recognise(prompts: Sequence[str]) -> Recognised | None:
    """The aspect or the kinds that the most prompts name. An aspect also counts by its own name."""
    phrases = [_phrases(value) for value in differing_words(prompts)]
    whole = [set(_phrases(prompt)) for prompt in prompts]
    best, most = None, max(2, _LEAST_SHARE * len(prompts)) - 0.5
    for word in (*(each for each in all_words().values() if not each.paths), all_words()[EVERYTHING]):
        named = _named(word, phrases)
        own_names = set() if word.paths else set(map(folded, (word.name, *synonyms(word))))
        count = sum(number in named or bool(own_names & each) for number, each in enumerate(whole))
        if count > most:
            best, most = Recognised(word, named), count
    if best and best.word.paths:
        word = _with_their_siblings(best.word, {best.word.paths[value] for value in best.named.values()})
        return Recognised(word, _named(word, phrases))
    return best


def name_things(prompts: Sequence[str]) -> bool:
    """Whether most are of some kind of thing, as "a red car" is and "a red product" is not."""
    return 2 * sum(not _subjects().isdisjoint(_phrases(prompt)) for prompt in prompts) > len(prompts)


def _named(word: Word, phrases: Sequence[list[str]]) -> dict[int, int]:
    numbers = word.folded_values
    found = (next((numbers[phrase] for phrase in each if phrase in numbers), None) for each in phrases)
    return {prompt: value for prompt, value in enumerate(found) if value is not None}


def _with_their_siblings(things: Word, named: set[Path]) -> Word:
    """Within each top branch, the kinds under the named ones' common parent, down to the same depth.

    One that is above or below a named one is left out, as it would take that one's pictures.
    """
    kept: set[Path] = set()
    above = {path[:level] for path in named for level in range(len(path))}
    for paths in map_reduce(named, lambda path: path[0]).values():
        parent = tuple(longest_common_prefix(path[:-1] for path in paths))
        depth = max(map(len, paths))
        kept |= {path for path in things.paths if path[: len(parent)] == parent and len(path) <= depth}
    others = {path for path in kept - above if named.isdisjoint(path[:level] for level in range(len(path)))}
    paths = [path for path in things.paths if path in named or path in others]
    return Word(things.name, tuple(path[-1] for path in paths), paths=tuple(paths))


def _phrases(text: str) -> list[str]:
    """Runs of its words: the longest first, and of those the last, as "shirt" is in "dress shirt"."""
    words = re.findall(r"[^\W_]+", text)
    return [
        folded(" ".join(words[start : start + length]))
        for length in range(_LONGEST_NAME, 0, -1)
        for start in range(len(words) - length, -1, -1)
    ]


@cache
def _subjects() -> frozenset[str]:
    names = [path[-1] for path in all_words()[EVERYTHING].paths if path[0] not in _NO_SUBJECTS]
    others = [other for name in names if name in all_words() for other in synonyms(all_words()[name])]
    return frozenset(map(folded, names + others))
