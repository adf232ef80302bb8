"""All of a stored notion that is not an array."""

from typing import Annotated, Literal

import msgspec

FORMAT = 3

# "creating" and "building" both mean that the named vector is not complete. After a kill, the first lets
# the same `notion create` be run again.
IndexState = Literal["none", "creating", "building", "ready"]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Training(msgspec.Struct, frozen=True):
    """What a trained notion was asked to learn, and how."""

    label: str
    where: tuple[str, ...]
    geometry: Literal["hyperbolic", "spherical"]
    dim: int
    curvature: float | Literal["auto"]
    batch: int
    steps: int
    lr: float
    seed: int


class AlternativesHeader(msgspec.Struct, frozen=True):
    word: str | None
    values: tuple[str, ...]
    reach: float


class NotionHeader(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    method: str
    prompts: tuple[str, ...]
    spread: _Positive
    curvature: _Positive | None
    clip_radius: _Positive
    model: str | None
    fingerprint: str | None
    max_dim: int
    centred: bool
    seed: int
    vector: str | None
    index: IndexState
    format: int
    label: str | None = None
    tree: tuple[tuple[str, ...], ...] = ()
    other_wordings: tuple[tuple[str, ...], ...] = ()
    templates: tuple[str, ...] = ()
    training: Training | None = None
    sampled: int = 0
    auto_refit: bool = False
    word: str | None = None
    complete: bool = False
    where: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    alternatives: AlternativesHeader | None = None
    trust: float = 1.0
