"""The public facade: signatures and docstrings. Each method opens a repository and hands it to a flow.

What a search does not need is imported by the method that does, to keep the command quick to start.
"""

from __future__ import annotations

import os
from typing import Self

from hvdb import registry
from hvdb.collection.analysing import Analysing
from hvdb.collection.ingesting import Ingesting
from hvdb.collection.notions import ManagingNotions
from hvdb.collection.results import Results
from hvdb.collection.searching import Searching
from hvdb.collection.upkeep import Upkeep
from hvdb.files import StrPath, default_database
from hvdb.ports import Connection, Device
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database


def open(
    db: StrPath | object | None = None,
    collection: str = "default",
    *,
    model: StrPath | None = None,
    device: Device = "auto",
    vector: str | None = None,
    connection: Connection | None = None,
) -> Collection:
    """Open a collection. Nothing is made until the first ingest.

    Args:
        db: A folder, the URL of a Qdrant server, or a `QdrantClient`. By default, your data folder.
        collection: The collection's name in that database.
        model: The model for a new collection: a preset, "hf:NAME" or a folder. By default "siglip2".
            An existing collection knows its own.
        device: Where the model runs: "auto", "cpu" or "cuda".
        vector: Which named vector to read, in a collection that hvdb did not make.
        connection: How to reach a server.

    Returns:
        The collection. Close it, or use it in a `with` block.

    Raises:
        InputError: The address, the name or the device is not one that hvdb can use.
    """
    models = CollectionModel(collection, os.fspath(model) if model else None, device)
    store = registry.open_store(db or default_database(), collection, connection or Connection())
    return Collection(Database(store, collection, vector), models)


class Collection(Ingesting, ManagingNotions, Searching, Analysing, Results, Upkeep):
    """Assets, their notions and the ways to search them. `hvdb.open` makes one.

    It is safe to use from several threads. Besides the errors that each method names, any may raise
    `StoreError` if the database cannot be used, `FormatError` if what it holds is damaged or too new, and
    `NotFoundError` if the collection does not exist. One that embeds may raise `ModelError`.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def location(self) -> str:
        """The database's folder or address."""
        return self._database.store.location

    def close(self) -> None:
        """Let go of the database. A client of your own stays open."""
        self._database.store.close()
