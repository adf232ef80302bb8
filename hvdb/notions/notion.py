"""A notion, and the one small file that holds it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hvdb.arrays import Array
from hvdb.errors import FormatError, InputError
from hvdb.files import StrPath, require_file, write_atomically
from hvdb.geometry import ball
from hvdb.geometry.manifolds import Manifold, manifold_of
from hvdb.ports import Geometry
from hvdb.schema.document import parse_versioned, to_json
from hvdb.schema.notion import FORMAT, IndexState, NotionHeader

MAX_FILE_BYTES = 64 << 20
_ARRAYS = ("matrix", "centre", "prompt_embeddings", "text_centre")


@dataclass(frozen=True, eq=False)
class Notion:
    """A kind of likeness: a map from the model's embeddings to a space where only that kind counts.

    An image's embedding v maps to unit((v − centre) @ matrix), or into a ball if there is a curvature.

    Attributes:
        name: What it is stored and searched under.
        method: How it was made: "adaptive", "indirect", "svd" or "trained".
        matrix: A row for each dimension of the model, and a column for each of the notion.
        centre: What is taken from an image's embedding first.
        prompts: The texts that it was made from. A trained notion has none.
        model: The name of the model whose embeddings it takes, if that is known.
        vector: The name of its vector in the store, or None if it has no index.
    """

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
    vector: str | None = None
    index: IndexState = "none"

    @property
    def dim(self) -> int:
        """The number of dimensions that it maps to."""
        return int(self.matrix.shape[1])

    @property
    def manifold(self) -> Manifold:
        return manifold_of(self.curvature, self.clip_radius)

    @property
    def geometry(self) -> Geometry:
        """Either "spherical" or "hyperbolic"."""
        return self.manifold.name

    @property
    def indexed(self) -> bool:
        """Whether every point has the notion's vector, so that the store can search it."""
        return self.index == "ready"

    def project(self, embeddings: Array, *, text: bool = False) -> Array:
        """Map embeddings into the notion's space.

        Args:
            embeddings: One embedding of length one, or a row for each.
            text: Whether they are of texts, which have a centre of their own.

        Returns:
            Unit vectors, or points of a Poincaré ball.

        Raises:
            InputError: The embeddings have another width than the notion takes.
        """
        if embeddings.shape[-1] != len(self.matrix):
            raise InputError(
                f"The notion {self.name!r} takes {len(self.matrix)} dimensions, not {embeddings.shape[-1]}."
            )
        centre = self.text_centre if text else self.centre
        return self.manifold.from_features((embeddings - centre) @ self.matrix)

    @cached_property
    def prompt_points(self) -> Array:
        return self.project(self.prompt_embeddings, text=True)

    def projects_like(self, other: "Notion") -> bool:
        return (
            self.manifold == other.manifold
            and np.array_equal(self.matrix, other.matrix)
            and np.array_equal(self.centre, other.centre)
        )

    def unindexed(self) -> "Notion":
        return replace(self, vector=None, index="none")

    def renamed(self, name: str | None) -> "Notion":
        return replace(self, name=name or self.name)

    def summary(self) -> dict[str, object]:
        """All but the arrays, fit for JSON."""
        return {
            "name": self.name,
            "method": self.method,
            "geometry": self.geometry,
            "curvature": self.curvature,
            "dim": self.dim,
            "centred": self.centred,
            "indexed": self.indexed,
            "vector": self.vector,
            "model": self.model,
            "seed": self.seed,
            "prompts": self.prompts,
        }

    def to_bytes(self) -> bytes:
        """A safetensors file, with all that is not an array as JSON in the tensor "header"."""
        names = [name for name in NotionHeader.__struct_fields__ if name != "format"]
        header = NotionHeader(**{name: getattr(self, name) for name in names})
        tensors = {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _ARRAYS}
        return save({**tensors, "header": np.frombuffer(to_json(header), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> "Notion":
        """Read what `to_bytes` wrote.

        Args:
            data: The bytes.
            origin: What to call them in an error.

        Returns:
            The notion.

        Raises:
            FormatError: They are not a notion, are damaged, or were written by a newer hvdb.
        """
        damaged = FormatError(f"{origin} is not a notion, or is damaged. Export or create it again.")
        try:
            tensors = load(data)
            header = parse_versioned(tensors.pop("header").tobytes(), NotionHeader, origin, FORMAT)
            fields = msgspec.structs.asdict(header)
            del fields["format"]
            notion = cls(**(fields | tensors))
        except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged from error
        if not notion._has_sound_arrays():
            raise damaged
        return notion

    def _has_sound_arrays(self) -> bool:
        if self.matrix.ndim != 2 or not self.matrix.size:
            return False
        width = len(self.matrix)
        return (
            self.centre.shape == self.text_centre.shape == (width,)
            and self.prompt_embeddings.shape == (len(self.prompts), width)
            and all(np.isfinite(getattr(self, name)).all() for name in _ARRAYS)
            and bool(self.matrix.any())
        )

    def save(self, path: StrPath) -> None:
        """Write the notion to a file.

        Args:
            path: A new file, or a notion's file to replace.

        Raises:
            InputError: The folder does not exist, or the file does and is not a notion.
        """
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
        """Read a notion from a file.

        Args:
            path: A file that `save` or `hvdb notion export` wrote.

        Returns:
            The notion, with no index.

        Raises:
            NotFoundError: There is no such file.
            FormatError: It is not a notion, is damaged, or was written by a newer hvdb.
        """
        file = require_file(path)
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            raise FormatError(f"{file} is not a notion file.")
        return cls.from_bytes(file.read_bytes(), str(file)).unindexed()
