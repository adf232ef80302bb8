"""The words by which a text search knows an asset: those of its text columns, keywords, people and places."""

import re
from collections.abc import Iterator
from itertools import chain

from more_itertools import collapse

from hvdb.folding import stems
from hvdb.ports import Payload
from hvdb.schema.extensions import SUFFIXES

OWN_TEXTS = ("keywords", "person", "place")
_MOST_WORDS = 256
_LONGEST_READ = 4000  # characters of one cell
_NO_PROSE = re.compile(r"\w+://|\d{4}-\d\d-\d\d")  # an address, or a date


def texts_of(fields: Payload) -> Iterator[str]:
    """The texts among these, at any depth. A file's name is none: it says little of what a picture shows."""
    for value in collapse(fields.values(), base_type=dict):
        if isinstance(value, dict):
            yield from texts_of(value)
        elif isinstance(value, str) and not (
            _NO_PROSE.match(value) or value.rpartition(".")[2].lower() in SUFFIXES
        ):
            yield value[:_LONGEST_READ]


def cells_of(fields: Payload) -> list[list[str]]:
    """Each text's words. Short texts come first, so that a long description does not crowd out a brand."""
    return [stems(text) for text in sorted(texts_of(fields), key=len)]


def words_in(cells: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(cells)))[:_MOST_WORDS]


def words_of(fields: Payload) -> list[str]:
    return words_in(cells_of(fields))
