"""Parting "a beach without people" into what is wanted and what is not. A model would read it as people."""

import re
from typing import NamedTuple

ANYTHING = "a photo"  # what is wanted where a text starts with its negation

_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')
_NEGATION = re.compile(
    r"""
    [\s,;]+ (?: (?:and|but|with|that|which|who|is|are|has|have|having) \s+ )*
    (?: without | except(?:\s+for)? | not(?!\s+only\b) | no(?!\.?\s*\d) | (?:is|are)n['’]t ) \s+
    """,
    re.IGNORECASE | re.VERBOSE,
)
_AT_THE_START = re.compile(r"\s*(?i:without|not?)\s+[a-z\"“]")  # "No Boundaries" is a name
_LIST = re.compile(r"\s*,\s*(?:(?:or|and|nor)\s+)?|\s+(?:or|and|nor)\s+", re.IGNORECASE)
_SAYS_NOTHING = re.compile(r"\s*(?:an?|the|some|any)?\s*", re.IGNORECASE)


class Split(NamedTuple):
    wanted: str
    unwanted: list[str]


def split_text(text: str) -> Split:
    """Words in double quotes stay as they are, and so does "a no parking sign"."""
    wanted, *rest = _parts(f"{ANYTHING} {text}" if _AT_THE_START.match(text) else text, _NEGATION)
    unwanted = [each.strip(" .!?") for part in rest for each in _parts(part, _LIST)]
    if _SAYS_NOTHING.fullmatch(wanted) or not (unwanted and all(unwanted)):
        return Split(text, [])
    return Split(wanted, unwanted)


def _parts(text: str, separator: re.Pattern[str]) -> list[str]:
    masked = _QUOTED.sub(lambda match: "_" * len(match[0]), text)
    edges = [0, *(edge for match in separator.finditer(masked) for edge in match.span()), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
