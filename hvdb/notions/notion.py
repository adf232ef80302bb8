"""A notion, and the one small file that holds it."""

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hvdb.arrays import Array, unit
from hvdb.errors import FormatError, InputError, check_version
from hvdb.files import StrPath, require_file, write_atomically
from hvdb.geometry import ball
from hvdb.ports import Geometry

FORMAT = 1
MAX_FILE_BYTES = 64 << 20
_ARRAYS = ("matrix", "centre", "prompt_embeddings", "text_centre")

# "creating" and "building" both mean that the named vector is not complete. After a kill, the first lets
# the same `notion create` be run again.
IndexState = Literal["none", "creating", "building", "ready"]


@dataclass(frozen=True, eq=False)
class Notion:
    """An image's embedding v maps to unit((v − centre) @ matrix), or into a ball if there is a curvature."""

    name: str
    method: str
    matrix: Array
    centre: Array
    prompts: tuple[str, ...]
    prompt_embeddings: Array
    text_centre: Array  # texts lie apart from images, so the images' mean does not centre them
    spread: float = 1.0  # the mean length of a projected image, before it is scaled to one
    curvature: float | None = None
    clip_radius: float = ball.CLIP_RADIUS
    model: str | None = None
    fingerprint: str | None = None
    max_dim: int = 128
    centred: bool = True
    seed: int = 0
    vector: str | None = None  # its named vector in the store
    index: IndexState = "none"

    @property
    def dim(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def geometry(self) -> Geometry:
        return "hyperbolic" if self.curvature else "spherical"

    @property
    def indexed(self) -> bool:
        return self.index == "ready"

    def project(self, embeddings: Array, *, text: bool = False) -> Array:
        if embeddings.shape[-1] != len(self.matrix):
            raise InputError(
                f"The notion {self.name!r} takes {len(self.matrix)} dimensions, not {embeddings.shape[-1]}."
            )
        mapped = (embeddings - (self.text_centre if text else self.centre)) @ self.matrix
        if self.curvature:
            return ball.exp0(ball.clip(mapped, self.clip_radius), self.curvature).astype(np.float32)
        return unit(mapped)

    @cached_property
    def prompt_points(self) -> Array:
        return self.project(self.prompt_embeddings, text=True)

    def unindexed(self) -> "Notion":
        return replace(self, vector=None, index="none")

    def renamed(self, name: str | None) -> "Notion":
        return replace(self, name=name or self.name)

    def summary(self) -> dict[str, object]:
        names = (
            "name",
            "method",
            "geometry",
            "curvature",
            "dim",
            "centred",
            "indexed",
            "model",
            "seed",
            "prompts",
        )
        return {name: getattr(self, name) for name in names}

    def to_bytes(self) -> bytes:
        """A safetensors file, with all that is not an array as JSON in the tensor "header"."""
        header = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _ARRAYS}
        tensors = {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _ARRAYS}
        encoded = json.dumps({"format": FORMAT, **header}).encode()
        return save({**tensors, "header": np.frombuffer(encoded, np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> "Notion":
        try:
            tensors = load(data)
            header = json.loads(tensors.pop("header").tobytes())
            check_version(origin, header.pop("format", None), FORMAT)
            notion = cls(**{**header, "prompts": tuple(map(str, header["prompts"])), **tensors})
            width, _ = notion.matrix.shape
            is_sound = (
                notion.centre.shape == notion.text_centre.shape == (width,)
                and notion.prompt_embeddings.shape == (len(notion.prompts), width)
                and all(np.isfinite(each).all() for each in tensors.values())
                and min(notion.dim, notion.spread, notion.clip_radius, notion.curvature or 1) > 0
            )
        except (SafetensorError, ValueError, KeyError, TypeError, AttributeError):
            is_sound = False
        if not is_sound:
            raise FormatError(f"{origin} is not a notion, or is damaged. Export it again.")
        return notion

    def save(self, path: StrPath) -> None:
        file = Path(path).expanduser()
        if not file.parent.is_dir():
            raise InputError(f"The folder {file.parent} does not exist.")
        if file.exists() and not (file.is_file() and file.stat().st_size == 0):
            try:
                Notion.load(file)
            except FormatError:
                raise InputError(f"{file} exists and is not a notion. Choose another name.") from None
        write_atomically(file, self.unindexed().to_bytes())

    @classmethod
    def load(cls, path: StrPath) -> "Notion":
        file = require_file(path)
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            raise FormatError(f"{file} is not a notion file.")
        return cls.from_bytes(file.read_bytes(), str(file)).unindexed()
