"""The example encoder, made to take texts and to check its pictures. The stored collection names it."""

import zlib
from dataclasses import replace

import numpy as np
from pixel_encoder import PixelEncoder

from hvdb.arrays import unit

RUNTIMES = []  # one for each encoder made
BATCH_SIZES = []  # one for each batch of images embedded


class StrictEncoder(PixelEncoder):
    def __init__(self, model, runtime):
        RUNTIMES.append(runtime)
        super().__init__(model, runtime)
        self.info = replace(self.info, reads_text=True)
        # No test picture has a longer short side, so none is reduced first, and tests can predict its vector.
        self.cells, self.side = self.side, 64

    def prepare(self, image):
        assert image.mode == "RGB"
        return np.asarray(image.resize((self.cells, self.cells)))

    def embed_images(self, pixels):
        assert (pixels.dtype, pixels.shape[1:]) == (np.uint8, (self.cells, self.cells, 3))
        BATCH_SIZES.append(len(pixels))
        return super().embed_images(pixels)

    def embed_texts(self, texts):
        """Each text gets a fixed direction that means nothing."""
        randoms = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        return unit(np.array([random.normal(size=self.info.dim) for random in randoms], np.float32))
