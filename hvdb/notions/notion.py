"""A notion, and the one small file that holds it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hvdb.arrays import Array, unit
from hvdb.errors import FormatError, InputError
from hvdb.files import StrPath, require_file, write_atomically
from hvdb.geometry import ball
from hvdb.geometry.manifolds import Manifold, manifold_of
from hvdb.geometry.tree import Path as Branch
from hvdb.notions.alternatives import Alternatives
from hvdb.notions.heads import SEPARATOR, Head, TreeHead
from hvdb.ports import Geometry
from hvdb.schema.document import parse_versioned, to_json
from hvdb.schema.notion import FORMAT, AlternativesHeader, IndexState, NotionHeader, Training

MAX_FILE_BYTES = 64 << 20
_ARRAYS = ("matrix", "centre", "prompt_embeddings", "text_centre")
_HEAD = "head."
_ALTERNATIVES, _BACKGROUND = "alternatives.embeddings", "alternatives.background"
_WORDS = ("other_wordings", "templates", "tree", "word")
_SETTINGS = ("label", "training", "method", "max_dim", "centred", "seed", "complete", "where")


@dataclass(frozen=True, eq=False)
class Notion:
    """A kind of likeness: a map from the model's embeddings to a space where only that kind counts.

    An image's embedding v maps to unit((v − centre) @ matrix), or into a ball if there is a curvature.
    A notion of the method "balanced" has a head after the matrix. `project` does all of this.

    Attributes:
        name: What it is stored and searched under.
        method: How it was made: "balanced", "adaptive", "indirect", "svd" or "trained".
        matrix: A row for each dimension of the model, and a column for each feature that it keeps.
        centre: What is taken from an image's embedding first.
        prompts: The texts that it was made from. A trained notion has none.
        model: The name of the model whose embeddings it takes, if that is known.
        vector: The name of its vector in the store, or None if it has no index.
        head: What follows the matrix, if anything does.
        label: The column whose labels taught it, beside the prompts.
        other_wordings: For each prompt, the further texts that were averaged with it. Empty if none has any.
        templates: The sentences that its values were put into, if any.
        training: For a trained notion, its column, filters and settings.
        sampled: The number of pictures that it was fitted on.
        auto_refit: Whether an ingest may fit it again. Not once it is in a file, which has to stay true.
        word: The word of the vocabulary that it was made from. Its prompts are then that word's values.
        complete: Whether it was asked to take in the values that its prompts leave out.
        where: The filters that chose the pictures that it is fitted on.
        added: The values that it took in. They are never tags.
        alternatives: What tells the pictures that are none of its prompts.
        trust: How far it follows its prompts, from 0 to 1. With less, it ranks more as plain search does.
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
    head: Head | None = None
    label: str | None = None
    other_wordings: tuple[tuple[str, ...], ...] = ()
    templates: tuple[str, ...] = ()
    training: Training | None = None
    sampled: int = 0
    auto_refit: bool = False
    word: str | None = None
    complete: bool = False
    where: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    alternatives: Alternatives | None = None
    trust: float = 1.0

    @property
    def dim(self) -> int:
        """The number of dimensions that it maps to."""
        return self.head.dim if self.head else int(self.matrix.shape[1])

    @property
    def tree(self) -> tuple[Branch, ...]:
        """For a tree, the names from the top down to each prompt's leaf. Otherwise empty."""
        return self.head.paths if isinstance(self.head, TreeHead) else ()

    @property
    def manifold(self) -> Manifold:
        if isinstance(self.head, TreeHead):
            return self.head.space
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
            Unit vectors, or points of a Poincaré ball. For a tree, each is followed by the picture's look.

        Raises:
            InputError: The embeddings have another width than the notion takes.
        """
        if embeddings.shape[-1] != len(self.matrix):
            raise InputError(
                f"The notion {self.name!r} takes {len(self.matrix)} dimensions, not {embeddings.shape[-1]}."
            )
        centre = self.text_centre if text else self.centre
        features = (embeddings - centre) @ self.matrix
        return self.head(features) if self.head else self.manifold.from_features(features)

    @cached_property
    def prompt_points(self) -> Array:
        return self.project(self.prompt_embeddings, text=True)

    def prompt_scores(self, points: Array) -> Array:
        # How well each prompt suits each point: a cosine, or its share where there are soft labels.
        if isinstance(self.head, TreeHead):
            return self.head.leaf_shares(points)
        if self.head and self.label:
            return self.head.shares(unit(points))[..., : len(self.prompts)]
        cosines: Array = unit(points) @ self.prompt_points.T
        return cosines

    def soft_labels(self, embeddings: Array) -> Array | None:
        # Each prompt's share, in a tree or a taught notion. Labels move a class away from its prompt's text.
        if not (self.head and (self.label or self.tree)):
            return None
        return self.head.shares(unit((embeddings - self.centre) @ self.matrix))[..., : len(self.prompts)]

    def describe(self, points: Array) -> list[str]:
        # Each point's nearest prompt or, in a tree, its path as far down as it is sure.
        if isinstance(self.head, TreeHead):
            return [SEPARATOR.join(path) for path in self.head.sure_paths(points)]
        if not self.trust:
            return [""] * len(points)
        names = [self.prompts[number] for number in self.prompt_scores(points).argmax(axis=1)]
        if not self.head or self.label:
            return names
        others = dict(enumerate((*self.added, ""), len(self.prompts)))  # the last class is the unsuited
        return list(map(others.get, self.head.shares(unit(points)).argmax(axis=1).tolist(), names))

    def direction_of(self, points: Array) -> Array:
        # Among the model's embeddings, where the inner product rises with the score against each point.
        features = self.head.space.looks(points) if isinstance(self.head, TreeHead) else points
        uphill: Array = features @ self.matrix.T
        if not self.head:
            return uphill / self.spread
        # Uphill alone favours pictures with long features. This matrix keeps enough to rebuild an embedding
        # that has the point's features, and the best pictures lie near that.
        rebuilt = unit(features @ self._inverse) + self.centre
        directions: Array = (unit(uphill) + rebuilt) * np.linalg.norm(features, axis=-1, keepdims=True)
        return directions

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.pinv(self.matrix, rcond=1e-4)

    def projects_like(self, other: "Notion") -> bool:
        own_head, other_head = self._head_arrays(), other._head_arrays()
        return (
            self.manifold == other.manifold
            and np.array_equal(self.matrix, other.matrix)
            and np.array_equal(self.centre, other.centre)
            and own_head.keys() == other_head.keys()
            and all(np.array_equal(own_head[name], other_head[name]) for name in own_head)
        )

    def has_recipe_of(self, other: "Notion") -> bool:
        # A word's prompts are not the user's choice, but the pictures'.
        has_prompts = bool(self.word) or self.prompts == other.prompts
        return has_prompts and all(getattr(self, name) == getattr(other, name) for name in _WORDS + _SETTINGS)

    def unindexed(self) -> "Notion":
        return replace(self, vector=None, index="none")

    def as_in_a_file(self) -> "Notion":
        return replace(self.unindexed(), auto_refit=False)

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
            "label": self.label,
            "templates": self.templates,
            "auto_refit": self.auto_refit,
            "tree": [SEPARATOR.join(path) for path in self.tree],
            "word": self.word,
            "added": self.added,
            "where": self.where,
        }

    def to_bytes(self) -> bytes:
        """A safetensors file, with all that is not an array as JSON in the tensor "header"."""
        fields = {name: getattr(self, name) for name in NotionHeader.__struct_fields__ if name != "format"}
        if others := self.alternatives:
            fields["alternatives"] = AlternativesHeader(others.word, others.values, others.reach)
        header = NotionHeader(**fields, format=FORMAT)
        tensors = {name: np.ascontiguousarray(array, np.float32) for name, array in self._arrays().items()}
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
            paths = fields.pop("tree")
            of_head = {name.removeprefix(_HEAD): tensors.pop(name) for name in list(tensors) if _HEAD in name}
            if paths or of_head:
                fields["head"] = TreeHead(**of_head, paths=paths) if paths else Head(**of_head)
            if others := header.alternatives:
                arrays = tensors.pop(_ALTERNATIVES), tensors.pop(_BACKGROUND, None)
                fields["alternatives"] = Alternatives(others.word, others.values, *arrays, others.reach)
            notion = cls(**fields, **cast(dict[str, Any], tensors))
        except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged from error
        if not notion._has_sound_arrays():
            raise damaged
        return notion

    def _arrays(self) -> dict[str, Array]:
        arrays = {name: getattr(self, name) for name in _ARRAYS} | self._head_arrays()
        if others := self.alternatives:
            arrays |= {_ALTERNATIVES: others.embeddings, _BACKGROUND: others.background}
        return {name: array for name, array in arrays.items() if array is not None}

    def _head_arrays(self) -> dict[str, Array]:
        return {_HEAD + name: array for name, array in self.head.arrays().items()} if self.head else {}

    def _has_sound_arrays(self) -> bool:
        if self.matrix.ndim != 2 or not self.matrix.size:
            return False
        width = len(self.matrix)
        return (
            self.centre.shape == self.text_centre.shape == (width,)
            and self.prompt_embeddings.shape == (len(self.prompts), width)
            and len(self.other_wordings) in (0, len(self.prompts))
            and all(np.isfinite(array).all() for array in self._arrays().values())
            and (not self.head or self.head.is_sound(self.matrix.shape[1], len(self.prompts)))
            and (not self.alternatives or self.alternatives.is_sound(width))
            and set(self.added) <= set(self.alternatives.values if self.alternatives else ())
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
        write_atomically(file, self.as_in_a_file().to_bytes())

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
        return cls.from_bytes(file.read_bytes(), str(file)).as_in_a_file()
