"""Where a notion looks, by occlusion: cover each part of an image, and see how far its point moves."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from hvdb import progress
from hvdb.arrays import Array, batched
from hvdb.ports import Encoder
from hvdb.search.space import Space

SIDE = 640
_STEPS = 8  # along the short side; a cover is two steps wide
_MORE, _LESS = (255, 40, 0), (0, 110, 255)


@dataclass(frozen=True)
class Explanation:
    image: Image.Image
    saliency: Array  # for each pixel, from −1 (plain search cares more) to 1 (the notion cares more)
    prompt: str | None

    def overlay(self) -> Image.Image:
        """The image in grey, under red where the notion looks more than plain search and blue where less."""
        grey = 60 + 0.65 * np.asarray(self.image.convert("L"))[..., None]
        strength = 0.75 * np.abs(self.saliency)[..., None]
        tint = np.where(self.saliency[..., None] > 0, _MORE, _LESS)
        return Image.fromarray((grey * (1 - strength) + tint * strength).astype(np.uint8))

    def picture(self) -> Image.Image:
        """The image beside its overlay."""
        pair = Image.new("RGB", (2 * self.image.width + 8, self.image.height), "white")
        pair.paste(self.image)
        pair.paste(self.overlay(), (self.image.width + 8, 0))
        return pair


def explain(encoder: Encoder, space: Space, image: Image.Image) -> Explanation:
    width, height = image.size
    if max(width, height) > 3 * min(width, height):  # the model sees only the middle of a strip anyway
        image = ImageOps.fit(image, (SIDE, SIDE // 3) if width > height else (SIDE // 3, SIDE))
    image = ImageOps.contain(image, (SIDE, SIDE))
    step = -(-min(image.size) // _STEPS)
    columns, rows = (-(-side // step) for side in image.size)
    whole = encoder.prepare(image)
    covers = {}
    for row, column in np.ndindex(rows + 1, columns + 1):
        covered = image.copy()
        covered.paste(
            (128, 128, 128), ((column - 1) * step, (row - 1) * step, (column + 1) * step, (row + 1) * step)
        )
        if not np.array_equal(pixels := encoder.prepare(covered), whole):
            covers[row, column] = pixels
    batches = []
    with progress.task("Covering the image part by part", len(covers) + 1) as advance:
        for batch in batched([whole, *covers.values()], 16):
            batches.append(encoder.embed_images(np.stack(batch)))
            advance(len(batch))
    embeddings = np.concatenate(batches)
    points = space.embed(embeddings)
    grid = np.zeros((rows + 1, columns + 1), np.float32)
    for cell, difference in zip(
        covers, _shares_of_movement(points) - _shares_of_movement(embeddings), strict=True
    ):
        grid[cell] = difference
    cells = (
        grid[1:, 1:] + grid[1:, :-1] + grid[:-1, 1:] + grid[:-1, :-1]
    ) / 4  # four covers lie over each cell
    box = (0, 0, image.width / step, image.height / step)
    smooth = np.asarray(Image.fromarray(cells).resize(image.size, Image.Resampling.BICUBIC, box))
    return Explanation(image, smooth / max(np.abs(smooth).max(), 1e-12), space.nearest_prompts(points[:1])[0])


def _shares_of_movement(points: Array) -> Array:
    moved = np.square(points[1:] - points[0]).sum(axis=1)
    shares: Array = moved / max(moved.sum(), 1e-12)
    return shares
