"""What a collection says about itself."""

import json
import uuid
from typing import Literal

import msgspec

from hvdb.errors import FormatError, check_version
from hvdb.ports import ModelInfo, VectorSpec

FORMAT = 1
RECORD = "record"


class Adoption(msgspec.Struct, frozen=True):
    """Marks a collection whose points belong to another application."""

    path_field: str | None = None
    image_root: str | None = None


class Record(msgspec.Struct, frozen=True):
    dim: int
    model: ModelInfo | None
    vector: str = "image"
    adoption: Adoption | None = None
    uid: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)  # shared with the collection's copies
    precision: Literal["auto", "fp32"] = "fp32"  # of an ingest that names none
    format: int = FORMAT

    @property
    def curvature(self) -> float | None:
        return self.model.curvature if self.model else None

    @property
    def spec(self) -> VectorSpec:
        return vector_spec(self.dim, self.curvature)

    def to_bytes(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), indent=2).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Record":
        try:
            fields = json.loads(data)
            check_version("This collection", fields.get("format"), FORMAT)
            return msgspec.convert(fields, cls)
        except (ValueError, AttributeError) as error:
            raise FormatError("This collection's record is damaged. Restore it from a copy.") from error


def vector_spec(dim: int, curvature: float | None) -> VectorSpec:
    # Points of a ball are fetched by Euclidean distance. The Lorentz inner product would be exact,
    # but HNSW cannot navigate it.
    return VectorSpec(dim, "euclid" if curvature else "cosine")
