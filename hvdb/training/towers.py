"""A PyTorch model, described fully enough for an exporter."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from hvdb.media import Preprocess


@dataclass(frozen=True)
class SentencePieces:
    """A SentencePiece model's file. A large vocabulary loads ten times faster from it than as JSON."""

    file: Path


@dataclass(frozen=True)
class TextTower:
    module: nn.Module  # (token ids, mask) → unit embeddings
    reference: Callable[[Sequence[str]], Tensor]  # the source library's own way from strings to embeddings
    tokenizer: Tokenizer | SentencePieces
    context_length: int
    pad_id: int = 0
    fixed_length: bool = False
    cleaning: str = "none"


@dataclass(frozen=True)
class Towers:
    source: str
    licence: str
    weights_digest: str
    preprocess: Preprocess
    image: nn.Module  # normalised NCHW pixels → unit vectors, or points of the ball
    image_reference: Callable[[Tensor], Tensor] | None = None  # given where `image` takes a short cut
    text: TextTower | None = None
    curvature: float | None = None

    @property
    def fingerprint(self) -> str:
        """From the source weights and the preprocessing alone, so that every export of a model agrees."""
        recipe = [self.weights_digest, asdict(self.preprocess), self.curvature]
        return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:32]


class Normalize(nn.Module):
    """Bytes in NHWC order to what a backbone expects."""

    mean: Tensor
    scale: Tensor

    def __init__(self, preprocess: Preprocess) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(preprocess.mean).view(3, 1, 1), persistent=False)
        self.register_buffer(
            "scale", 1 / (255 * torch.tensor(preprocess.std).view(3, 1, 1)), persistent=False
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.scale


class Unit(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


def tensor_digest(tensors: Iterable[Tensor]) -> str:
    """Blind to names and order, which libraries change between versions."""
    parts = sorted(hashlib.sha256(t.detach().cpu().float().numpy().tobytes()).hexdigest() for t in tensors)
    return hashlib.sha256("".join(parts).encode()).hexdigest()
