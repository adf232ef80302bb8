"""The comparison of the InDiReCT paper. Each method maps a seed to the images' new coordinates."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, normalize

from hvdb.arrays import Array
from hvdb.notions import indirect
from hvdb.notions.fitting import prompt_basis
from hvdb.progress import log

Method = Callable[[int], Array]

_HIDDEN = 512


def without_prompts(images: Array, labels: Array, dim: int, device: torch.device) -> dict[str, Method]:
    return {
        "random": lambda seed: np.random.default_rng(seed).standard_normal((len(images), dim), np.float32),
        "random transform": lambda seed: images @ indirect.initial_matrix(images.shape[1], dim, seed),
        "oracle": lambda seed: images @ _oracle(images, labels, dim, seed, device),
    }


def from_prompts(images: Array, prompts: Array, dim: int, device: torch.device) -> dict[str, Method]:
    methods: dict[str, Method] = {
        "PCA": lambda seed: (images - prompts.mean(axis=0)) @ prompt_basis(prompts, dim),
        "linear autoencoder": lambda seed: _autoencode(images, prompts, [dim], 0, seed, device),
        "nonlinear autoencoder": lambda seed: _autoencode(
            images, prompts, [_HIDDEN, dim], 0.01, seed, device
        ),
        "InDiReCT": lambda seed: images @ indirect.fit_indirect(prompts, dim, seed),
    }
    if len(prompts) <= dim:
        log.info("PCA is left out: it needs more than %d prompts, and there are %d.", dim, len(prompts))
        del methods["PCA"]
    return methods


def _oracle(images: Array, labels: Array, dim: int, seed: int, device: torch.device) -> Array:
    """The matrix fitted on the very labels that are scored, with a normalised softmax loss."""
    names, classes = np.unique(labels, return_inverse=True)
    matrix = nn.Parameter(torch.from_numpy(indirect.initial_matrix(images.shape[1], dim, seed)).to(device))
    prototypes = nn.Parameter(
        torch.randn(len(names), dim, generator=torch.Generator().manual_seed(seed)).to(device)
    )
    inputs, targets = torch.tensor(images, device=device), torch.tensor(classes, device=device)
    _minimise(
        lambda: cross_entropy(normalize(inputs @ matrix) @ normalize(prototypes).T, targets),
        [matrix, prototypes],
    )
    return matrix.detach().cpu().numpy()


def _autoencode(
    images: Array, prompts: Array, widths: list[int], weight_decay: float, seed: int, device: torch.device
) -> Array:
    widths = [prompts.shape[1], *widths]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        encoder, decoder = _layers(widths).to(device), _layers(widths[::-1]).to(device)
    texts = torch.tensor(prompts, device=device)
    # Summed, not averaged: beside a mean over hundreds of values, weight decay would erase the network.
    _minimise(
        lambda: mse_loss(decoder(encoder(texts)), texts, reduction="sum"),
        [*encoder.parameters(), *decoder.parameters()],
        weight_decay,
    )
    codes: Array = encoder(torch.tensor(images, device=device)).detach().cpu().numpy()
    return codes


def _layers(widths: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU()]
    return nn.Sequential(*layers[:-1])


def _minimise(
    loss_of: Callable[[], Tensor], parameters: Iterable[nn.Parameter], weight_decay: float = 0
) -> None:
    """InDiReCT's optimiser and stopping rule. The parameters end at their best values."""
    parameters = list(parameters)
    optimizer = torch.optim.Adam(parameters, indirect.LEARNING_RATE, weight_decay=weight_decay, fused=True)
    best, best_loss, best_step = [each.detach().clone() for each in parameters], torch.inf, 0
    for step in range(indirect.MAX_STEPS):
        loss = loss_of()
        if loss.item() < best_loss:
            best, best_loss, best_step = [each.detach().clone() for each in parameters], loss.item(), step
        elif step - best_step >= indirect.PATIENCE:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    for parameter, value in zip(parameters, best, strict=True):
        parameter.data = value
