"""Batches of pixels for training and scoring, decoded on threads."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch
from more_itertools import chunked
from PIL import Image
from torch import Tensor

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import ImageError, TrainingError
from hvdb.media import Preprocess, decode


def random_crop(image: Image.Image, size: int, min_scale: float, random: np.random.Generator) -> Array:
    """A random resized crop and flip. torchvision's draws from global state, which threads would race for."""
    width, height = image.size
    across = down = float(min(image.size))
    for _ in range(10):
        area = width * height * random.uniform(min_scale, 1)
        aspect = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        if area * aspect <= width**2 and area / aspect <= height**2:
            across, down = math.sqrt(area * aspect), math.sqrt(area / aspect)
            break
    left, top = random.uniform(0, width - across), random.uniform(0, height - down)
    crop = image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + across, top + down))
    return np.asarray(crop)[:, :: random.choice([1, -1])]


@dataclass(frozen=True)
class Loader:
    preprocess: Preprocess
    min_scale: float
    pool: Executor

    def plain(self, paths: Array) -> Tensor:
        def load(path: str) -> Array:
            return self.preprocess(_read(path, self.preprocess.resize))

        return torch.from_numpy(np.stack(list(self.pool.map(load, paths))))

    def augmented(self, paths: Array, seeds: Sequence[Sequence[int]]) -> Tensor:
        size = self.preprocess.size

        def load(path: str, seed: Sequence[int]) -> Array:
            image = _read(path, math.ceil(size / self.min_scale**0.5))
            return random_crop(image, size, self.min_scale, np.random.default_rng(seed))

        return torch.from_numpy(np.stack(list(self.pool.map(load, paths, seeds))))


def readable(paths: Array, pool: Executor) -> Array:
    """A mask of the files that decode, so that a bad one is named now and not hours into a run."""

    def check(path: str) -> bool:
        try:
            decode(path, 8)
        except ImageError as error:
            progress.log.warning("Skipped %s: %s", path, error)
            return False
        return True

    mask: list[bool] = []
    with progress.task("Checking images", len(paths)) as advance:
        for batch in chunked(paths, 256):
            mask += pool.map(check, batch)
            advance(len(batch))
    return np.array(mask, bool)


def _read(path: str, side: int) -> Image.Image:
    try:
        return decode(path, side).image
    except ImageError as error:
        raise TrainingError(f"{path} can no longer be read: {error}. Go on with --resume.") from error
