"""Resizing and cropping for a model. The settings travel in its manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hvdb.arrays import Array

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True)
class Preprocess:
    size: int  # the side of the square that the model sees
    resize: int  # the side that is scaled to, before the centre is cropped
    mean: tuple[float, ...]
    std: tuple[float, ...]
    mode: str = "shortest"  # which side is scaled: "shortest", "longest" (then padded) or "squash" (both)
    interpolation: str = "bicubic"
    fill: int = 0

    def __call__(self, image: Image.Image) -> Array:
        """Bytes of size × size × 3. The mean and deviation are applied inside the model."""
        from PIL import Image  # a search by text reads these settings, and no picture

        resample = Image.Resampling[self.interpolation.upper()]
        width, height = image.size
        if self.mode == "squash":
            return np.asarray(image.resize((self.size, self.size), resample))
        if self.mode == "longest":
            across, down = (max(1, round(side * self.size / max(image.size))) for side in image.size)
            canvas = Image.new("RGB", (self.size, self.size), (self.fill,) * 3)
            corner = ((self.size - across) // 2, (self.size - down) // 2)
            canvas.paste(image.resize((across, down), resample), corner)
            return np.asarray(canvas)
        # torchvision's resize and crop, rounding included, but resampling only the part that is kept.
        across, down = (int(self.resize * side / min(image.size)) for side in image.size)
        left, top = round((across - self.size) / 2), round((down - self.size) / 2)
        box = (
            left * width / across,
            top * height / down,
            (left + self.size) * width / across,
            (top + self.size) * height / down,
        )
        return np.asarray(image.resize((self.size, self.size), resample, box))
