"""The API's requests and answers, with their limits. No field is ever read as a path or a URL."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

import hvdb
from hvdb.errors import InputError

MAX_K = 500
MAX_PROMPTS = 500

ShortText = Annotated[str, Field(min_length=1, max_length=1000)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PromptChoice(_Request):
    prompts: Annotated[list[ShortText], Field(max_length=MAX_PROMPTS)] = []
    preset: ShortText | None = None
    subject: Annotated[ShortText | None, Field(description="What a preset's prompts speak of.")] = None

    def chosen_prompts(self) -> hvdb.Prompts | None:
        if self.prompts and self.preset:
            raise InputError("Give prompts or a preset, not both.")
        if self.preset:
            return hvdb.Prompts.from_preset(self.preset, self.subject)
        return hvdb.Prompts.of(self.prompts) if self.prompts else None


class Subject(PromptChoice):
    """An image, and the notions to see it by."""

    # No length limit: with one, pydantic refuses the surrogates of a file name that is not UTF-8.
    id: Annotated[str | int | None, Field(description="A stored point.")] = None
    upload: Annotated[ShortText | None, Field(description="From POST /api/uploads.")] = None
    notions: Annotated[dict[ShortText, float], Field(max_length=16, description="Names with weights.")] = {}


class SearchRequest(Subject):
    text: ShortText | None = None
    ignore: ShortText | None = None
    where: Annotated[list[ShortText], Field(max_length=32)] = []
    rerank: Literal["hyperbolic", "none"] | None = None
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10


class NotionRequest(PromptChoice):
    name: ShortText
    replace: bool = False


class Hit(BaseModel):
    id: str | int
    path: str | None
    score: float
    payload: dict[str, Any]
    prompt: str | None
    time: float | None


class Hits(BaseModel):
    hits: list[Hit]


class Page(Hits):
    cursor: str | None


class Group(BaseModel):
    exact: bool
    confirmed: bool
    withheld: list[str]
    members: list[Hit]


class Groups(BaseModel):
    groups: list[Group]
    total: int
