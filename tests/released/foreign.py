"""A collection that another application made."""

import numpy as np
from PIL import Image
from released.shop import MODEL, PRODUCTS, photo
from released_encoder import StrictEncoder
from released_store import MemoryStore

from hvdb.ports import Connection, Layout, Points, Runtime, VectorSpec


def make_foreign(address, root):
    """The shop's pictures, with integer ids, the vector `pixels` and relative paths in the field `file`."""
    encoder = StrictEncoder(MODEL, Runtime("cpu", "fp32"))
    files = [photo(root, number) for number in PRODUCTS]
    vectors = encoder.embed_images(np.stack([encoder.prepare(Image.open(file)) for file in files]))
    payloads = [{"file": str(file.relative_to(root))} for file in files]
    store = MemoryStore(address, "default", Connection())
    store.create({"pixels": VectorSpec(encoder.info.dim, "cosine")}, Layout(), {})
    store.upsert(Points(list(PRODUCTS), payloads, {"pixels": vectors}))
