"""The part of `hvdb.geometry.ball` that training differentiates, with finite gradients everywhere."""

import torch
from torch import Tensor

from hvdb.geometry.ball import BOUNDARY_GAP

_TINY = 1e-15


def _length(x: Tensor) -> Tensor:
    return (x * x).sum(dim=-1, keepdim=True).clamp_min(_TINY).sqrt()


def clip(v: Tensor, radius: float) -> Tensor:
    return v * (radius / _length(v)).clamp_max(1)


def keep_inside(x: Tensor, c: float) -> Tensor:
    return clip(x, (1 - BOUNDARY_GAP) / c**0.5)


def exp0(v: Tensor, c: float) -> Tensor:
    scaled = c**0.5 * _length(v)
    return keep_inside(v * torch.tanh(scaled) / scaled, c)


def pairwise_distance(x: Tensor, y: Tensor, c: float) -> Tensor:
    """In float64, since the inner products of close points cancel. No n × n × d tensor is made."""
    x, y = keep_inside(x.double(), c), keep_inside(y.double(), c)
    xx, yy = (x * x).sum(dim=1)[:, None], (y * y).sum(dim=1)
    squared_gap = (xx + yy - 2 * x @ y.T).clamp_min(_TINY)
    root: float = c**0.5
    return 2 / root * torch.asinh(torch.sqrt(c * squared_gap / (1 - c * xx) / (1 - c * yy)))
