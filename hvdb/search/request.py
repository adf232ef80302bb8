"""What a search asks for. The command line, the page and Python all build one of these."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict, get_args

from hvdb.errors import InputError
from hvdb.files import is_url
from hvdb.schema.extensions import SUFFIXES
from hvdb.schema.hit import Hit
from hvdb.schema.limits import MAX_PIXELS
from hvdb.schema.payload import part_number

if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb.arrays import Array
    from hvdb.notions.build_space import NotionChoice, NotionRef
    from hvdb.notions.creating import PromptSource
    from hvdb.search.relations import Names
    from hvdb.where import Where

MAX_K = 10_000

_WEIGHTED = re.compile(r"(.+):([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)", re.DOTALL)
_TIME_OR_RATIO = re.compile(r"(?<![^\W\d_])(?<!\d)\d+:\d+$")
_SHAPED_LIKE_A_PATH = re.compile(
    r"""
    (~|\.\.?|[a-z]:)?[/\\].* | \w+://.* | .*[/\\]  # from a root, a URL, or a folder
    | \S+\.[a-z][a-z0-9]{1,4}  # one word with any extension
    | \S*(img|dsc|pxl)[a-z]?[-_]?\d{4}\S*  # as a camera names it
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Text:
    """A query in words.

    Attributes:
        text: What the pictures should show.
    """

    text: str


@dataclass(frozen=True)
class Id:
    """A stored asset as a query.

    Attributes:
        key: Its id from a catalogue, or else its path.
        part: Which of its pictures, from 0.
    """

    key: str | int
    part: int = 0


# A plain string is the path of an image, and bytes are the content of one.
Query: TypeAlias = "Text | Id | str | os.PathLike[str] | bytes | Image | Array | Sequence[float]"
Term: TypeAlias = "Query | Hit | tuple[Query | Hit, float]"
Rerank = Literal["hyperbolic", "none"]
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class SearchRequest:
    """A query, and how to answer it.

    Attributes:
        query: An image (a path, its bytes or a PIL image), a vector, a `Text` or an `Id`. With None, `like`
            and `unlike` make up the query.
        k: How many assets to give, from 1 to 10,000.
        notion: The kind of likeness: a stored notion's name, a notion's file, a word of the vocabulary such
            as "colour", or a `Notion`. A list, or a dictionary of weights, blends several.
        ignore: A notion whose kind of likeness should not count.
        prompts: Texts or a prompt file, for a notion that serves this search alone.
        like: Right examples, such as hits, or texts to add. Each may be a pair with a weight. Here a
            string is an image file, else a stored asset's key, else a text.
        unlike: Wrong examples, or texts to avoid.
        where: A filter such as "year>=2012", a store's own filter, or a list of them that must all hold.
        rerank: "hyperbolic" or "none". By default a search by a picture or with a notion is re-ranked,
            unless it is steered.
        max_pixels: A query image with more pixels is refused.
        same: Columns in which a hit must share a value with the query, which has to be a stored asset.
        different: Columns in which it must share none.
        group_by: A column. Only the best hit for each of its values is given.
        offset: How many hits to pass over first. With `k`, at most 10,000.
        min_score: Hits that score less are left out.
        sort: A column to order the hits by, or "-column" for the largest first. With `min_score`, all that
            pass are sorted and then paged. Without, each page is sorted.
        crop: The part of the query's picture to search with: left, top, width and height, in pixels of the
            upright picture, or as shares of it if none is above 1.
        all: Give every asset that matches the text, and no other, whatever `k` is.
        diverse: Lower the hits that are near twins of better ones.

    Raises:
        InputError: A number or `rerank` has a value that it cannot take.
    """

    query: Query | None = None
    _: KW_ONLY
    k: int = 10
    notion: NotionChoice = None
    ignore: NotionRef | None = None
    prompts: PromptSource | None = None
    like: Sequence[Term] = ()
    unlike: Sequence[Term] = ()
    where: Where = None
    rerank: Rerank | None = None
    max_pixels: int = MAX_PIXELS
    same: Names = ()
    different: Names = ()
    group_by: str | None = None
    offset: int = 0
    min_score: float | None = None
    sort: str | None = None
    crop: Box | None = None
    all: bool = False
    diverse: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.k <= MAX_K:
            raise InputError(f"k is from 1 to {MAX_K:,}, not {self.k}.")
        if self.rerank not in (None, *get_args(Rerank)):
            raise InputError(f"The re-ranker is hyperbolic or none, not {self.rerank!r}.")
        if not 0 <= self.offset <= MAX_K - self.k:
            raise InputError(f"The offset is 0 or more, and with k at most {MAX_K:,}. It is {self.offset}.")
        if self.min_score is not None and math.isnan(self.min_score):
            raise InputError("The least score is not a number.")
        if self.crop is not None and not _is_box(self.crop):
            raise InputError("A crop is four numbers: left and top from 0, and a width and a height above 0.")

    def steering(self) -> list[tuple[Query, float]]:
        """The terms of `like` with their weights, and those of `unlike` with negative ones.

        A string stays as it is: only the collection can tell a key from a text.
        """
        steering = []
        for terms, sign in ((self.like, 1), (self.unlike, -1)):
            listed = terms.items() if isinstance(terms, Mapping) else terms
            for term in [terms] if isinstance(terms, str) else listed:
                query, weight = _weighted_term(term)
                steering.append((query, sign * weight))
        return steering


class SearchOptions(TypedDict, total=False):
    """A request's fields, as keyword arguments."""

    k: int
    notion: NotionChoice
    ignore: NotionRef | None
    prompts: PromptSource | None
    like: Sequence[Term]
    unlike: Sequence[Term]
    where: Where
    rerank: Rerank | None
    max_pixels: int
    same: Names
    different: Names
    group_by: str | None
    offset: int
    min_score: float | None
    sort: str | None
    crop: Box | None
    all: bool
    diverse: bool


class NeighbourOptions(TypedDict, total=False):
    """The fields of a request that apply to every asset alike."""

    k: int
    notion: NotionChoice
    ignore: NotionRef | None
    prompts: PromptSource | None
    where: Where
    rerank: Rerank | None
    same: Names
    different: Names
    min_score: float | None
    diverse: bool


def neighbour_request(options: NeighbourOptions) -> SearchRequest:
    if others := options.keys() - NeighbourOptions.__annotations__:
        raise TypeError(f"Neighbours take no option {min(others)!r}.")
    return SearchRequest(**options)


def parse_query(typed: str) -> str | Text:
    """Tell the name of a file from a description, as the command line does.

    Args:
        typed: What a user typed.

    Returns:
        The same string if it is a file or looks like a file's name, so that a mistyped name gets an error.
        Otherwise a `Text`.
    """
    if names_a_file(typed) or _SHAPED_LIKE_A_PATH.fullmatch(typed) or os.path.isdir(os.path.dirname(typed)):
        return typed
    return Text(typed)


def one_query(image: Query | None, text: str | None, id: str | int | None) -> Query | None:
    given = [image, None if text is None else Text(text), None if id is None else Id(id)]
    queries = [query for query in given if query is not None]
    if len(queries) > 1:
        raise InputError("Give one of an image, `text` and `id`. To combine them, use `like`.")
    return queries[0] if queries else None


def _is_box(box: Box) -> bool:
    return len(box) == 4 and all(0 <= number < math.inf for number in box) and min(box[2:]) > 0


def _weighted_term(term: Term) -> tuple[Query, float]:
    if isinstance(term, tuple) and len(term) == 2 and not isinstance(term[0], int | float):
        query, weight = term
    else:
        query, weight = _split_weight(term) if isinstance(term, str) else (term, 1.0)
    if not 0 <= weight < math.inf:
        raise InputError(f"A weight must be 0 or more, not {weight}.")
    return Id(query.id, part_number(query.payload)) if isinstance(query, Hit) else query, weight


def _split_weight(term: str) -> tuple[str, float]:
    """A term may end in :WEIGHT. But "10:30" and "16:9" are words; "route 66:2.0" has a weight."""
    match = _WEIGHTED.fullmatch(term)
    if not match or os.path.exists(term) or (_TIME_OR_RATIO.search(term) and not names_a_file(match[1])):
        return term, 1.0
    return match[1], float(match[2].replace(",", "."))


def names_a_file(text: str) -> bool:
    """A mistyped name counts, so that it gets an error and is not searched for as words."""
    _, dot, suffix = text.rpartition(".")
    return is_url(text) or os.path.isfile(text) or (bool(dot) and suffix.lower() in SUFFIXES)
