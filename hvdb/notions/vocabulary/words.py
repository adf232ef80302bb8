"""The vocabulary's lists, and looking a word up in them."""

import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hvdb.errors import NotFoundError, Remedy, suggest
from hvdb.folding import stems
from hvdb.geometry.tree import Path as Branch
from hvdb.notions.wording import fill

EVERYTHING = "things"
LIST_THE_WORDS = Remedy("{} lists the words that need no prompts.", "`hvdb notion words`", "hvdb.words()")
_HERE = Path(__file__).parent
_SYNONYMS_OF_KINDS = {
    EVERYTHING: ("object", "subject", "content", "type", "kind", "category", "product"),
    "animal": ("species", "wildlife", "pet"),
    "dog": ("breed", "dog breed"),
    "bird": ("bird species",),
    "clothing": ("clothes", "garment", "apparel"),
    "shoe": ("footwear",),
    "hat": ("headwear",),
    "musical instrument": ("instrument",),
    "scenery": ("landscape", "terrain", "nature"),
    "room": ("interior", "room type"),
    "document": ("document type", "paperwork"),
    "electronics": ("device", "gadget"),
}
_AMERICAN = {"colour": "color", "grey": "gray", "jewellery": "jewelry", "aeroplane": "airplane"}


@dataclass(frozen=True)
class Word:
    """An aspect, which has templates, or a kind of thing, which has paths.

    Attributes:
        values: What pictures can be in this respect. A kind's values are all the kinds under it.
        paths: For each of those, the names from the top of all things down to it.
    """

    name: str
    values: tuple[str, ...]
    patterns: tuple[str, ...] = ()  # templates that still have {subject}
    subject: str = ""
    paths: tuple[Branch, ...] = ()

    @property
    def templates(self) -> tuple[str, ...]:
        return tuple(fill(each, self.subject, "{subject}") for each in self.patterns)

    @cached_property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """Each value's wordings."""
        if self.paths:
            return tuple((_sentence(path),) for path in self.paths)
        templates = self.templates
        return tuple(tuple(fill(each, value) for each in templates) for value in self.values)

    @cached_property
    def folded_values(self) -> dict[str, int]:
        """Each value's number."""
        return {folded(value): number for number, value in enumerate(self.values)}

    def about(self, subject: str | None) -> "Word":
        return replace(self, subject=subject or self.subject)


@cache
def aspects() -> dict[str, dict[str, Any]]:
    return tomllib.loads((_HERE / "aspects.toml").read_text(encoding="utf-8"))


@cache
def all_words() -> dict[str, Word]:
    """By name, the aspects first."""
    lines = (_HERE / "kinds.txt").read_text(encoding="utf-8").splitlines()[1:]
    under: dict[str, list[Branch]] = {}
    for path in (tuple(line.split(" > ")) for line in lines):
        for name in (EVERYTHING, *path[:-1]):
            under.setdefault(name, []).append(path)
    found = [
        Word(name, tuple(each["values"]), tuple(each["templates"]), each["subject"])
        for name, each in aspects().items()
    ]
    found += [
        Word(name, tuple(path[-1] for path in paths), paths=tuple(paths))
        for name, paths in under.items()
        if len(paths) > 1
    ]
    return {word.name: word for word in found}


def words() -> dict[str, tuple[str, ...]]:
    """The words that can name a notion, each with its values: first the aspects, then the kinds of things."""
    return {name: word.values for name, word in all_words().items()}


def find_word(typed: str) -> Word | None:
    return _by_spelling().get(folded(typed))


def aspect_with(value: str) -> Word | None:
    """The first aspect that has this value, as "colors" has "red"."""
    wanted = folded(value)
    return next(
        (word for word in all_words().values() if not word.paths and wanted in word.folded_values), None
    )


def are_kinds_of(text: str) -> list[bool]:
    """For each of all things, whether the text is its name or that of a kind above it."""
    wanted = folded(text)
    return [wanted in names for names in _folded_paths()]


@cache
def _folded_paths() -> list[set[str]]:
    names = {name: folded(name) for name in all_words()[EVERYTHING].values}
    return [{names.get(name, name) for name in path} for path in all_words()[EVERYTHING].paths]


def require_word(typed: str) -> Word:
    if word := find_word(typed):
        return word
    raise NotFoundError(f"The vocabulary has no word {typed!r}.{suggest(typed, spellings())}", LIST_THE_WORDS)


def spellings() -> list[str]:
    """Every name and synonym."""
    return [name for word in all_words().values() for name in (word.name, *synonyms(word))]


def folded(text: str) -> str:
    """One key for both spellings of a word, its plural, and "T-shirt" and "tshirts"."""
    return "".join(_AMERICAN.get(word, word) for word in stems(text) if word not in ("a", "an", "the"))


@cache
def _by_spelling() -> dict[str, Word]:
    known = all_words().values()
    by_synonym = {folded(synonym): word for word in known for synonym in synonyms(word)}
    return by_synonym | {folded(word.name): word for word in known}


def synonyms(word: Word) -> tuple[str, ...]:
    return _SYNONYMS_OF_KINDS.get(word.name, ()) if word.paths else tuple(aspects()[word.name]["synonyms"])


def _sentence(path: Branch) -> str:
    """The kind above it tells a crane that flies from one that lifts."""
    *above, name = path
    is_plural = re.search(r"(?<![su])s$|^people$", name)
    sentence = fill("a photo of {}" if is_plural else "a photo of a {}", name)
    return f"{sentence}, a type of {above[:2][-1]}" if above else sentence
