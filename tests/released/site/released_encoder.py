"""The example encoder, made to check all that it is handed, and to take texts."""

import zlib
from dataclasses import replace

import numpy as np
from released_checks import require, require_only
from released_pixel_encoder import PixelEncoder

from hvdb.arrays import unit

RUNTIMES = []  # one for each encoder made
BATCH_SIZES = []  # one for each batch of images embedded


class StrictEncoder(PixelEncoder):
    def __init__(self, model, runtime):
        require(runtime.precision in ("fp32", "fp16", "int8"), runtime)
        require(runtime.device in ("auto", "cpu", "cuda"), runtime)
        require(isinstance(runtime.bulk, bool), runtime)
        require_only(runtime, "device", "precision", "bulk")
        RUNTIMES.append(runtime)
        super().__init__(model, runtime)
        self.info = replace(self.info, reads_text=True)
        # No test picture has a longer short side, so none is reduced first, and tests can predict its vector.
        self.cells, self.side = self.side, 64

    def prepare(self, image):
        require(image.mode == "RGB", image)
        return np.asarray(image.resize((self.cells, self.cells)))

    def embed_images(self, pixels):
        require(pixels.dtype == np.uint8, pixels.dtype)
        require(pixels.shape[1:] == (self.cells, self.cells, 3), pixels.shape)
        BATCH_SIZES.append(len(pixels))
        return super().embed_images(pixels)

    def embed_texts(self, texts):
        """Each text gets a fixed direction that means nothing."""
        require(all(isinstance(text, str) for text in texts), texts)
        randoms = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        return unit(np.array([random.normal(size=self.info.dim) for random in randoms], np.float32))
