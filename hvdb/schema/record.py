"""What a collection says about itself."""

import uuid
from typing import Literal

import msgspec

from hvdb.ports import ModelInfo

# A collection stays in the first format until it stores what a reader of that format would misread.
ONE_PART_FORMAT = 1
VECTOR_PREFIX = "hvdb_notion_"  # of the named vectors that hvdb adds
FORMAT = 2


class Attachment(msgspec.Struct, frozen=True):
    """Marks a collection whose points belong to another application."""

    path_field: str | None = None
    image_root: str | None = None


class Record(msgspec.Struct, frozen=True):
    dim: int
    model: ModelInfo | None
    vector: str = "image"
    adoption: Attachment | None = None
    uid: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)  # shared with the collection's copies
    # What an ingest does unless it is told otherwise. The defaults here are those of a record without them.
    precision: Literal["auto", "fp32"] = "fp32"
    videos: bool = False
    notion_method: Literal["adaptive", "balanced"] = "adaptive"  # unless another is named
    format: int = ONE_PART_FORMAT
