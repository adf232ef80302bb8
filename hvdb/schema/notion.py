"""All of a stored notion that is not an array."""

from typing import Annotated, Literal

import msgspec

# A notion is written in the first format unless it has a head, which a reader of that would leave out.
MATRIX_FORMAT = 1
FORMAT = 2

# "creating" and "building" both mean that the named vector is not complete. After a kill, the first lets
# the same `notion create` be run again.
IndexState = Literal["none", "creating", "building", "ready"]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class NotionHeader(msgspec.Struct, frozen=True, omit_defaults=True):
    """Defaults are left out, as a reader of the first format refuses a field that it does not know."""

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
