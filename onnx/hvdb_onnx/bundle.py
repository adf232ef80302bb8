"""A bundle is a folder: a manifest, an image graph and, if it reads text, a text graph and a tokenizer."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from hvdb.errors import FormatError, check_version, first_line
from hvdb.files import write_atomically
from hvdb.media import Preprocess

FORMAT = 1
MANIFEST = "manifest.json"
IMAGE_GRAPH = "image.onnx"
TEXT_GRAPH = "text.onnx"
TOKENIZER = "tokenizer.json"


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

    def write(self, folder: Path) -> None:
        geometry = "hyperbolic" if self.curvature else "spherical"
        fields = {"format": FORMAT, "geometry": geometry, **asdict(self)}
        write_atomically(folder / MANIFEST, json.dumps(fields, indent=2).encode() + b"\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
            check_version(f"The bundle {folder}", fields.get("format"), FORMAT)
            pixels = fields["preprocess"]
            return cls(
                **{name: fields[name] for name in ("source", "licence", "fingerprint", "dim", "curvature")},
                preprocess=Preprocess(
                    **{**pixels, "mean": tuple(pixels["mean"]), "std": tuple(pixels["std"])}
                ),
                text=TextRules(**fields["text"]) if fields["text"] else None,
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise FormatError(
                f"Cannot read {folder / MANIFEST} ({first_line(error)}). "
                "Delete the bundle and export it again."
            ) from error
