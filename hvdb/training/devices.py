"""Choosing where PyTorch runs."""

import os

import torch

from hvdb.errors import ModelError, first_line
from hvdb.ports import Device
from hvdb.progress import log


def torch_device(device: Device) -> torch.device:
    """Under "auto", a GPU is taken only once a step of training has run on it."""
    if device == "cpu" or (device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    try:
        _try_a_step(gpu)
    except (RuntimeError, AssertionError) as error:  # the second, from a build without CUDA
        problem = f"PyTorch cannot use the GPU: {first_line(error).rstrip('.')}."
        if device == "cuda":
            raise ModelError(f"--device cuda was asked for, but {problem}") from error
        log.warning("Running on the CPU, since %s", problem)
        return torch.device("cpu")
    return gpu


def _try_a_step(device: torch.device) -> None:
    """PyTorch calls a card available even if it has no kernels for it. This needs cuDNN's and cuBLAS's."""
    with torch.enable_grad():
        weights = torch.ones(1, 1, 2, 2, device=device, requires_grad=True)
        torch.nn.functional.conv2d(weights @ weights, weights).sum().backward()
    torch.cuda.synchronize(device)
