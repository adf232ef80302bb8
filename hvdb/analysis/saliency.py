"""Where a notion looks, by occlusion: cover each part of an image, and see how far its point moves."""

from dataclasses import dataclass

import numpy as np
from more_itertools import chunked
from PIL import Image, ImageFilter, ImageOps

from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.notions.fitting import prompt_basis
from hvdb.notions.notion import Notion
from hvdb.notions.space import Space
from hvdb.ports import Encoder

SIDE = 640
_STEPS = 6  # windows along the short side
_MORE, _LESS = (255, 40, 0), (0, 110, 255)


@dataclass(frozen=True)
class Explanation:
    """Where in an image a notion looks.

    Attributes:
        image: The image, scaled to the size of `saliency`.
        saliency: For each pixel, from −1 (plain search cares more) to 1 (the notion cares more).
        prompt: The notion's prompt that is nearest to the image.
    """

    image: Image.Image
    saliency: Array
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
    if not space.notions:
        raise InputError("Name the notion to explain.")
    width, height = image.size
    if max(width, height) > 3 * min(width, height):  # the model sees only the middle of a strip anyway
        image = ImageOps.fit(image, (SIDE, SIDE // 3) if width > height else (SIDE // 3, SIDE))
    image = ImageOps.contain(image, (SIDE, SIDE))
    small = ImageOps.scale(image, min(1, 1.2 * encoder.side / min(image.size)))
    whole, windows = encoder.prepare(small), _windows(small.size)
    masks = [Image.fromarray((255 * window).astype(np.uint8)) for window in windows]
    covered = []
    for cover in _covers(small):
        for number, mask in enumerate(masks):
            pixels = encoder.prepare(Image.composite(cover, small, mask))
            if not np.array_equal(pixels, whole):
                covered.append((number, pixels))
    batches = []
    with progress.task("Covering the image part by part", len(covered) + 1) as advance:
        for batch in chunked([whole, *(pixels for _, pixels in covered)], 16):
            batches.append(encoder.embed_images(np.stack(batch)))
            advance(len(batch))
    embeddings = np.concatenate(batches)
    moves = embeddings[1:] - embeddings[0]
    numbers = np.array([number for number, _ in covered], int)

    def shares(moves: Array) -> Array:
        moved = np.sqrt(np.bincount(numbers, np.square(moves).sum(axis=1), len(windows)))
        by_window: Array = moved / max(moved.sum(), 1e-12)
        return by_window

    difference = sum(
        weight * shares(moves @ _own_directions(notion)) for notion, weight in space.notions
    ) - shares(moves)
    overlap = windows.sum(axis=0)
    saliency = np.tensordot(difference, windows, 1) / np.maximum(overlap, overlap.mean())
    saliency = np.asarray(
        Image.fromarray(saliency.astype(np.float32)).resize(image.size, Image.Resampling.BILINEAR)
    )
    prompt = space.nearest_prompts(space.embed(embeddings[:1]))[0]
    return Explanation(image, saliency / max(np.abs(saliency).max(), 1e-12), prompt)


def _own_directions(notion: Notion) -> Array:
    """The matrix of a notion with a head also holds the plain view, which is what it is compared with."""
    return prompt_basis(notion.prompt_embeddings, notion.max_dim) if notion.head else notion.matrix


def _covers(image: Image.Image) -> list[Image.Image]:
    """Two turn the hue by a third, and one hides form. A ViT would take a grey square for a new object."""
    turned = [Image.fromarray(np.roll(np.asarray(image), shift, axis=2)) for shift in (1, -1)]
    return [*turned, image.filter(ImageFilter.GaussianBlur(min(image.size) / 20))]


def _windows(size: tuple[int, int]) -> Array:
    """Overlapping discs with soft edges, on a grid."""
    step = min(size) / _STEPS
    across, down = (np.linspace(step / 2, side - step / 2, round(side / step)) for side in size)
    rows, columns = np.ogrid[: size[1], : size[0]]
    squares = [((columns - x) ** 2 + (rows - y) ** 2) / (1.3 * step) ** 2 for y in down for x in across]
    windows: Array = np.exp(-np.square(np.array(squares, np.float32)))
    return windows
