"""Prompts from files, templates and presets."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hvdb.errors import InputError, NotFoundError, suggest
from hvdb.files import StrPath
from hvdb.notions.vocabulary.words import aspects, find_word, require_word
from hvdb.notions.wording import fill, tidied

MAX_PROMPTS = 5000
MAX_PROMPT_LENGTH = 10_000


@dataclass(frozen=True)
class Prompts:
    """The texts that a notion is learned from.

    Attributes:
        groups: For each value, its wordings. Their embeddings are averaged, and the first one names it.
        name: Offered as the notion's name.
        templates: The sentences that the wordings came from, if any.
        word: The word of the vocabulary whose values these are. A notion keeps those that its pictures have.
        values: Short names that stand for the groups, if they have any.
    """

    groups: tuple[tuple[str, ...], ...]
    name: str | None = None
    templates: tuple[str, ...] = ()
    word: str | None = None
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require_at_most(len(self.groups))
        if len(self.groups) < 2:
            raise InputError(
                f"A notion needs at least two distinct prompts, "
                f"and there {'is one' if self.groups else 'are none'}. "
                "Write one on each line, differing only in what you care about."
            )
        if any(len(text) > MAX_PROMPT_LENGTH for group in self.groups for text in group):
            raise InputError(f"A prompt is longer than the limit of {MAX_PROMPT_LENGTH:,} characters.")

    @property
    def labels(self) -> tuple[str, ...]:
        """Each value's name, or else its first wording."""
        return self.values or tuple(group[0] for group in self.groups)

    @classmethod
    def of(cls, texts: Iterable[str], name: str | None = None) -> "Prompts":
        """Prompts from texts.

        Args:
            texts: One for each value. Blanks are left out, and so are repeats in any letter case.
            name: Offered as the notion's name.

        Returns:
            The distinct prompts.

        Raises:
            InputError: There are fewer than two, or too many.
        """
        return cls(tuple((text,) for text in _distinct(texts)), name)

    @classmethod
    def from_file(cls, path: StrPath) -> "Prompts":
        """Read a file with one prompt on each line, or a table with a column named `prompt`.

        Comments that start with #, Markdown's fences and a list's bullets are left out.

        Args:
            path: A text file, or a CSV, TSV, XLSX, JSON Lines or Parquet table.

        Returns:
            The distinct prompts, named after the file.

        Raises:
            InputError: The file cannot be read, or has too few or too many prompts.
        """
        from hvdb.catalogue.prompt_files import read_prompts

        return cls.of(read_prompts(path), Path(path).stem)

    @classmethod
    def from_templates(
        cls, templates: str | Sequence[str], values: Iterable[str], name: str | None = None
    ) -> "Prompts":
        """Prompts from putting each value into each template.

        Args:
            templates: Sentences with {} where the value goes. "a {}" becomes "an {}" before a vowel.
            values: The words in which the prompts differ.
            name: Offered as the notion's name.

        Returns:
            For each value, a group of its wordings.

        Raises:
            InputError: A template lacks {}, or there are too few or too many templates or values.
        """
        templates = [templates] if isinstance(templates, str) else templates
        if not 0 < len(templates) <= 100 or not all("{}" in template for template in templates):
            raise InputError('Give 1 to 100 templates, each with {} where the value goes, as in "a {} car".')
        groups = tuple(tuple(fill(each, value) for each in templates) for value in _distinct(values))
        return cls(groups, name, tuple(templates))

    @classmethod
    def from_preset(cls, preset: str, subject: str | None = None) -> "Prompts":
        """A ready-made set of prompts.

        Args:
            preset: Its name, such as "colors".
            subject: What the pictures show, such as "car", in place of the preset's own word.

        Returns:
            The prompts, named after the preset.

        Raises:
            NotFoundError: There is no such preset.
        """
        word = find_word(preset)
        if not (word and word.templates):
            known = aspects()
            raise NotFoundError(
                f"There is no preset {preset!r}.{suggest(preset, known)} The presets: {', '.join(known)}."
            )
        return cls.from_templates(word.about(subject).templates, word.values, word.name)

    @classmethod
    def from_word(cls, word: str, subject: str | None = None) -> "Prompts":
        """All the values that the vocabulary has for an aspect, such as "mood", or a kind, such as "dog".

        Args:
            word: In either spelling, and singular or plural.
            subject: What the pictures show, such as "car". Only an aspect takes one.

        Returns:
            The prompts, named after the word.

        Raises:
            NotFoundError: The vocabulary lacks the word.
            InputError: A kind was given a subject.
        """
        found = require_word(word)
        if subject and found.paths:
            raise InputError(f"{word!r} is a kind of thing, so it is its own subject.")
        found = found.about(subject)
        return cls(found.groups, word, found.templates, found.name, found.values)


def presets() -> dict[str, dict[str, Any]]:
    """The aspects of the vocabulary by name, each with its subject, templates, values and synonyms."""
    return deepcopy(aspects())


def _require_at_most(count: int) -> None:
    if count > MAX_PROMPTS:
        raise InputError(f"There are {count:,} prompts, and the limit is {MAX_PROMPTS:,}.")


def _distinct(texts: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for text in texts:
        if tidy := tidied(text):
            first.setdefault(tidy.casefold(), tidy)
    _require_at_most(len(first))
    return list(first.values())
