"""Putting values into sentences, and finding them there again."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from more_itertools import all_equal, ilen


def tidied(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def fill(template: str, value: str, gap: str = "{}") -> str:
    if re.match("[aeiou]", value, re.IGNORECASE) and not re.match("uni|use|uti|eu|one", value, re.IGNORECASE):
        template = re.sub(rf"\b([Aa])(?= {re.escape(gap)})", r"\1n", template)
    return template.replace(gap, value)


def in_every_template(text: str, templates: Sequence[str]) -> tuple[str, ...]:
    """A text that fills the first template, followed by its value in each of the others."""
    if not templates:
        return (text,)
    pieces = map(re.escape, tidied(templates[0]).split("{}"))
    first, *rest = (re.sub(r"\b([Aa])\\ $", r"\1n? ", piece) for piece in pieces)
    match = re.fullmatch(first + "(.+)" + r"(?:\1)".join(rest), text, re.IGNORECASE)
    return (text, *(fill(each, match[1]) for each in templates[1:])) if match else (text,)


def differing_words(prompts: Sequence[str]) -> list[str]:
    """Each prompt without the words that all of them start or end with. "a" and "an" count as one word."""
    words = [prompt.split() for prompt in prompts]
    plain = [["a" if word.lower() == "an" else word.lower() for word in each] for each in words]
    spare = min(map(len, words)) - 1
    start = min(spare, _shared_start(plain))
    end = min(spare - start, _shared_start([each[::-1] for each in plain]))
    return [" ".join(each[start : len(each) - end]) for each in words]


def _shared_start(sentences: list[list[str]]) -> int:
    return ilen(takewhile(all_equal, zip(*sentences, strict=False)))
