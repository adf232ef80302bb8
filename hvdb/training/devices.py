"""Choosing where PyTorch runs."""

import os

import torch

from hvdb.errors import ModelError
from hvdb.ports import Device


def torch_device(device: Device) -> torch.device:
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    if device == "cuda":
        raise ModelError("--device cuda was asked for, but PyTorch finds no working GPU. Run `hvdb doctor`.")
    return torch.device("cpu")
