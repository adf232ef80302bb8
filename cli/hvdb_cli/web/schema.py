"""The API's requests and answers, with their limits. No field is ever read as a path or a URL."""

from typing import Annotated, Any, Literal
from urllib.parse import parse_qs

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

import hvdb
from hvdb.errors import InputError

MAX_K = 500
MAX_PROMPTS = 500
MAX_EXAMPLES = 32
MAX_FILTERS = 32
MAX_SELECTED = 1000

ShortText = Annotated[str, Field(min_length=1, max_length=1000)]
Columns = Annotated[list[ShortText], Field(max_length=MAX_FILTERS)] | ShortText
Share = Annotated[float, Field(ge=0, le=1)]
# No length limit: with one, pydantic refuses the surrogates of a file name that is not UTF-8.
Id = Annotated[str | int, Field(description="A stored asset.")]
Part = Annotated[int, Field(ge=0, description="Which of the asset's pictures.")]


def _key(id: Annotated[str, Query(max_length=4096, description="An asset's id.")], request: Request) -> str:
    """Read from the raw query, so that an id that is not UTF-8 survives."""
    return parse_qs(request.url.query, keep_blank_values=True, errors="surrogateescape")["id"][-1]


KeyInQuery = Annotated[str, Depends(_key)]
PartInQuery = Annotated[int, Query(ge=0, description="Which of the asset's pictures.")]
WhereInQuery = Annotated[
    list[str] | None, Query(max_length=MAX_FILTERS, description="Filters, such as color=red.")
]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Draft(_Request):
    """A notion that is not stored, fitted just as saving it would fit it. Give `text` or `preset`."""

    text: Annotated[str, Field(description="As in a prompt file. With `edits`, a prompt a line.")] = ""
    tree: Annotated[bool, Field(description="Whether each line of `text` is a branch, like A > B.")] = False
    preset: ShortText | None = None
    subject: Annotated[ShortText | None, Field(description="What a preset's prompts speak of.")] = None
    edits: Annotated[
        ShortText | None, Field(description="A stored notion, whose templates, labels and settings are kept.")
    ] = None


class PromptChoice(_Request):
    prompts: Annotated[list[ShortText], Field(max_length=MAX_PROMPTS)] = []
    preset: ShortText | None = None
    subject: Annotated[ShortText | None, Field(description="What a preset's prompts speak of.")] = None
    draft: Draft | None = None

    def chosen_prompts(self) -> hvdb.Prompts | None:
        if sum(map(bool, (self.prompts, self.preset, self.draft))) > 1:
            raise InputError("Give only one of prompts, a preset and a draft.")
        if self.preset:
            return hvdb.Prompts.from_preset(self.preset, self.subject)
        return hvdb.Prompts.of(self.prompts) if self.prompts else None


class Subject(PromptChoice):
    """An image, and the notions to see it by."""

    id: Id | None = None
    part: Part = 0
    upload: Annotated[ShortText | None, Field(description="From POST /api/uploads.")] = None
    notions: Annotated[dict[ShortText, float], Field(max_length=16, description="Names with weights.")] = {}
    ignore: ShortText | None = None


class Picture(_Request):
    id: Id
    part: Part = 0


class Example(_Request):
    """Give one of `id`, `upload` and `text`."""

    id: Id | None = None
    part: Part = 0
    upload: ShortText | None = None
    text: ShortText | None = None
    weight: Annotated[float, Field(ge=0, le=1000)] = 1


class SearchRequest(Subject):
    """The fields that are not described here are those of Python's `SearchRequest`."""

    text: ShortText | None = None
    crop: Annotated[
        tuple[Share, Share, Share, Share] | None,
        Field(description="Left, top, width and height, as shares of the query's picture."),
    ] = None
    like: Annotated[list[Example], Field(max_length=MAX_EXAMPLES)] = []
    unlike: Annotated[list[Example], Field(max_length=MAX_EXAMPLES)] = []
    where: Annotated[list[Annotated[str, Field(min_length=1)]], Field(max_length=MAX_FILTERS)] = []
    rerank: Literal["hyperbolic", "none"] | None = None
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10
    offset: Annotated[int, Field(ge=0)] = 0
    same: Columns = []
    different: Columns = []
    group_by: ShortText | None = None
    min_score: Annotated[float | None, Field(allow_inf_nan=False)] = None
    sort: ShortText | None = None
    all: Annotated[bool, Field(description="Only the assets that match the text, `k` at a time.")] = False
    diverse: bool = False


class NotionRequest(PromptChoice):
    name: ShortText
    replace: bool = False


class Selected(Picture):
    score: Annotated[float, Field(allow_inf_nan=False)] = 0
    prompt: str | None = None


class DownloadRequest(_Request):
    hits: Annotated[list[Selected], Field(min_length=1, max_length=MAX_SELECTED)]
    content: Literal["files", "table"] = "files"


class Hit(BaseModel):
    id: str | int
    path: str | None
    score: float
    payload: dict[str, Any]
    prompt: str | None
    time: float | None
    match: bool | None
    region: tuple[float, float, float, float] | None


class Hits(BaseModel):
    hits: list[Hit]
    warnings: list[str] = []


class Found(Hits):
    matches: int | None
    is_estimate: bool
    notes: Annotated[list[str], Field(description="How a text was split, or what a word was taken to mean.")]


class Page(Hits):
    cursor: str | None


class Count(BaseModel):
    count: int
    warnings: list[str]


class Group(BaseModel):
    exact: bool
    confirmed: bool
    withheld: list[str]
    members: list[Hit]


class Groups(BaseModel):
    groups: list[Group]
    total: int
    warnings: list[str]
