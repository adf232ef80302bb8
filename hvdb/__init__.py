"""Search images by the kind of likeness that you name in words.

with hvdb.open("photos.hvdb", model="lite") as photos:
    photos.ingest("./photos")
    photos.create_notion("colors", ["a red car", "a blue car", "a green car"])
    hits = photos.search("img.jpg", notion="colors")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hvdb.collection import Collection as Collection
    from hvdb.collection import open as open
    from hvdb.errors import HvdbError as HvdbError
    from hvdb.notions.notion import Notion as Notion
    from hvdb.notions.prompts import Prompts as Prompts
    from hvdb.ports import Connection as Connection
    from hvdb.ports import Layout as Layout
    from hvdb.search.hits import Hit as Hit
    from hvdb.search.queries import Id as Id
    from hvdb.search.queries import Text as Text
    from hvdb.tables.catalogue import Metadata as Metadata
    from hvdb.training.alignment import align as align
    from hvdb.training.run import train as train
    from hvdb.training.settings import HeadSettings as HeadSettings
    from hvdb.training.settings import TrainSettings as TrainSettings

__version__ = "0.1.0"

# Imported on first use: `hvdb --help` needs no NumPy, and a search no torch.
_HOMES = {
    "Collection": "collection",
    "open": "collection",
    "HvdbError": "errors",
    "Metadata": "tables.catalogue",
    "Notion": "notions.notion",
    "Prompts": "notions.prompts",
    "Connection": "ports",
    "Layout": "ports",
    "Hit": "search.hits",
    "Id": "search.queries",
    "Text": "search.queries",
    "align": "training.alignment",
    "train": "training.run",
    "HeadSettings": "training.settings",
    "TrainSettings": "training.settings",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hvdb' has no attribute {name!r}")
    return getattr(import_module(f"hvdb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
