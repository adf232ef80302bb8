"""A bundle is a folder: a manifest, an image graph and, if it reads text, a text graph and a tokenizer."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import numpy as np

from hvdb.arrays import Array
from hvdb.errors import FormatError, check_version, first_line
from hvdb.files import write_atomically
from hvdb.media import Preprocess

FORMAT = 2
MANIFEST = "manifest.json"
IMAGE_GRAPH = "image.onnx"
TEXT_GRAPH = "text.onnx"
TOKENIZER = "tokenizer.json"
SENTENCE_PIECES = "tokenizer.model"

TEXT_PARTS = (TEXT_GRAPH, TOKENIZER, SENTENCE_PIECES)
ALL_PARTS = (IMAGE_GRAPH, *TEXT_PARTS)


@dataclass(frozen=True)
class TextRules:
    context_length: int
    pad_id: int
    fixed_length: bool
    cleaning: str


@dataclass(frozen=True)
class Manifest:
    source: str
    licence: str
    fingerprint: str
    dim: int
    curvature: float | None
    preprocess: Preprocess
    text: TextRules | None

    def blank_pixels(self) -> dict[str, Array]:
        """An input on which to try the image graph."""
        return {"pixels": np.zeros((1, self.preprocess.size, self.preprocess.size, 3), np.uint8)}

    def write(self, folder: Path) -> None:
        geometry = "hyperbolic" if self.curvature else "spherical"
        fields = {"format": FORMAT, "geometry": geometry, **asdict(self)}
        write_atomically(folder / MANIFEST, json.dumps(fields, indent=2).encode() + b"\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """The manifest of the bundle in a folder.

        Raises:
            FormatError: It is missing, damaged, or from a newer hvdb.
        """
        try:
            return _parse_manifest(folder)
        except _UNREADABLE as error:
            raise FormatError(
                f"Cannot read {folder / MANIFEST} ({first_line(error)}). "
                "Delete the bundle and export it again."
            ) from error


_UNREADABLE = (OSError, ValueError, AttributeError)


def _parse_manifest(folder: Path) -> Manifest:
    fields = json.loads((folder / MANIFEST).read_bytes())
    check_version(f"The bundle {folder}", fields.get("format"), FORMAT)
    return msgspec.convert(fields, Manifest)


def manifest_damage(folder: Path) -> str | None:
    """What is wrong with a bundle's manifest, if anything.

    Raises:
        FormatError: A newer hvdb wrote it, which is no reason to replace it.
    """
    try:
        _parse_manifest(folder)
    except _UNREADABLE as error:
        return f"{MANIFEST} cannot be read ({first_line(error)})"
    return None
