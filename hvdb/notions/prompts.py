"""Prompts from files, templates and presets."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hvdb.errors import InputError, NotFoundError, suggest
from hvdb.files import StrPath

MAX_PROMPTS = 5000
MAX_PROMPT_LENGTH = 10_000
_MAX_FILE_BYTES = 8 << 20
_HEADERS = ("prompt", "prompts", "text")


@dataclass(frozen=True)
class Prompts:
    """Each group holds wordings of one value. Their embeddings are averaged, and the first one names it."""

    groups: tuple[tuple[str, ...], ...]
    name: str | None = None  # offered as the notion's name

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
        return tuple(group[0] for group in self.groups)

    @classmethod
    def of(cls, texts: Iterable[str], name: str | None = None) -> "Prompts":
        return cls(tuple((text,) for text in _distinct(texts)), name)

    @classmethod
    def from_file(cls, path: StrPath) -> "Prompts":
        """One prompt on each line, or a spreadsheet's column of them. A # starts a comment line."""
        from hvdb.tables.table import read_table
        from hvdb.tables.text import read_text

        lines = [_unquote(line) for line in read_text(path, _MAX_FILE_BYTES).splitlines()]
        for number, line in enumerate(lines[:10]):
            if line.lower() in _HEADERS:
                lines = lines[number + 1 :]
                break
            if any(cell.strip('" ').lower() in _HEADERS[:2] for cell in re.split("[,;\t]", line)):
                table = read_table(path, _HEADERS)
                lines = table.values(table.require(_HEADERS))
                break
        return cls.of((line for line in lines if not line.startswith("#")), Path(path).stem)

    @classmethod
    def from_templates(
        cls, templates: str | Sequence[str], values: Iterable[str], name: str | None = None
    ) -> "Prompts":
        templates = [templates] if isinstance(templates, str) else templates
        if not 0 < len(templates) <= 100 or not all("{}" in template for template in templates):
            raise InputError('Give 1 to 100 templates, each with {} where the value goes, as in "a {} car".')
        return cls(
            tuple(tuple(_fill(each, value) for each in templates) for value in _distinct(values)), name
        )

    @classmethod
    def from_preset(cls, preset: str, subject: str | None = None) -> "Prompts":
        known, name = presets(), re.sub(r"[\s_]+", "-", preset.strip().lower()).replace("colour", "color")
        if name not in known:
            raise NotFoundError(
                f"There is no preset {preset!r}.{suggest(name, known)} The presets: {', '.join(known)}."
            )
        chosen = known[name]
        templates = [each.replace("{subject}", subject or chosen["subject"]) for each in chosen["templates"]]
        return cls.from_templates(templates, chosen["values"], name)


def presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))


def _require_at_most(count: int) -> None:
    if count > MAX_PROMPTS:
        raise InputError(f"There are {count:,} prompts, and the limit is {MAX_PROMPTS:,}.")


def _distinct(texts: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for text in texts:
        if tidy := " ".join(unicodedata.normalize("NFC", text).split()):
            first.setdefault(tidy.casefold(), tidy)
    _require_at_most(len(first))
    return list(first.values())


def _unquote(line: str) -> str:
    """A spreadsheet adds separators for its empty columns, and quotes around a cell with a comma."""
    line = line.strip().strip(",;\t ")
    return line[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', line) else line


def _fill(template: str, value: str) -> str:
    if re.match("[aeiou]", value, re.IGNORECASE) and not re.match("uni|use|uti|eu|one", value, re.IGNORECASE):
        template = re.sub(r"\b([Aa]) \{\}", r"\1n {}", template)
    return template.replace("{}", value)
