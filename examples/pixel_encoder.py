"""An encoder plugin in its smallest form: an image's embedding is its own pixels, at N × N.

Register it in your package's pyproject.toml, and use it with `--model pixels:8`:

    [project.entry-points."hvdb.encoders"]
    pixels = "pixel_encoder:PixelEncoder"
"""

import numpy as np
from PIL import Image

from hvdb.arrays import Array, unit
from hvdb.ports import Encoder, ModelInfo, Runtime


class PixelEncoder(Encoder):
    def __init__(self, model: str, runtime: Runtime) -> None:
        self.source, self.side = model, int(model.partition(":")[2])
        self.info = ModelInfo(model, model, fingerprint=model, dim=3 * self.side**2, reads_text=False)

    def prepare(self, image: Image.Image) -> Array:
        return np.asarray(image.resize((self.side, self.side)))

    def embed_images(self, pixels: Array) -> Array:
        return unit(pixels.reshape(len(pixels), -1).astype(np.float32) - 127.5)
