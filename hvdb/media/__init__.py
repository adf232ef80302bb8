"""From a file to upright sRGB pixels. Ingest, queries, thumbnails and training all come through here."""

from hvdb.media.decode import MAX_PIXELS, Decoded, content_hash, decode
from hvdb.media.preprocess import Preprocess

__all__ = ["MAX_PIXELS", "Decoded", "Preprocess", "content_hash", "decode"]
