"""From a file to upright sRGB pixels and its facts, for ingest, queries, thumbnails and training alike."""

import lazy_loader

# The names in __init__.pyi are imported on first use: a search needs little of this, and one by text none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
