"""From a file to upright sRGB pixels and its facts, for ingest, queries, thumbnails and training alike."""

from hvdb.media.decode import Decoded, content_hash, decode
from hvdb.media.file import MediaFile, open_media
from hvdb.media.pairs import belong_together
from hvdb.media.picture import Picture
from hvdb.media.preprocess import Preprocess
from hvdb.schema.limits import MAX_PIXELS

__all__ = [
    "MAX_PIXELS",
    "Decoded",
    "MediaFile",
    "Picture",
    "Preprocess",
    "belong_together",
    "content_hash",
    "decode",
    "open_media",
]
