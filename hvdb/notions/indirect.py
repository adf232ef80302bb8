"""InDiReCT (Kobs, Steininger and Hotho, WACV 2023), with its gradient written out so that it needs no torch.

U is fitted so that unit(unit(t U) Uᵀ) points where each prompt's embedding t does.
"""

import numpy as np

from hvdb.arrays import Array

LEARNING_RATE = 0.01
PATIENCE = 100
MAX_STEPS = 3000
_MAX_COSINE = 1 - 1e-6  # the slope of arccos is infinite at ±1


def initial_matrix(width: int, dim: int, seed: int) -> Array:
    return np.random.default_rng(seed).normal(0, 0.1, (width, dim)).astype(np.float32)


def loss_and_gradient(prompts: Array, matrix: Array) -> tuple[float, Array]:
    """The mean angle between each prompt and its reconstruction."""
    codes = prompts @ matrix  # their length cancels in the reconstruction's
    rebuilt = codes @ matrix.T
    length = np.linalg.norm(rebuilt, axis=1, keepdims=True)
    cosine = (prompts * rebuilt).sum(axis=1, keepdims=True) / length
    held = np.minimum(cosine, _MAX_COSINE)
    angle_slope = (cosine < _MAX_COSINE) / -np.sqrt(1 - held**2) / len(prompts)
    slope = angle_slope * (prompts - cosine * rebuilt / length) / length
    return float(np.arccos(held).mean()), slope.T @ codes + prompts.T @ (slope @ matrix)


def fit_indirect(prompts: Array, dim: int, seed: int) -> Array:
    """Full-batch Adam, until 100 steps bring no improvement. The best matrix is kept."""
    matrix = initial_matrix(prompts.shape[1], dim, seed)
    mean, square = np.zeros_like(matrix), np.zeros_like(matrix)
    best, best_loss, best_step = matrix, np.inf, 0
    for step in range(1, MAX_STEPS + 1):
        loss, gradient = loss_and_gradient(prompts, matrix)
        if loss < best_loss:
            best, best_loss, best_step = matrix, loss, step
        elif step - best_step >= PATIENCE:
            break
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        matrix = matrix - LEARNING_RATE / (1 - 0.9**step) * mean / (
            np.sqrt(square / (1 - 0.999**step)) + 1e-8
        )
    return best
