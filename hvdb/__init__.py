"""Search images by the kind of likeness that you name in words.

with hvdb.open("photos.hvdb") as photos:
    photos.ingest("./photos")
    photos.create_notion("colors", ["a red car", "a blue car", "a green car"])
    hits = photos.search("img.jpg", notion="colors")
"""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use: `hvdb --help` needs no NumPy, and a search no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
