"""The public facade: signatures and docstrings. Each method opens a repository and hands it to a flow.

What a search does not need is imported by the method that does, to keep the command quick to start.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from hvdb import registry
from hvdb.collection.analysing import Analysing
from hvdb.collection.ingesting import Ingesting
from hvdb.collection.notions import ManagingNotions
from hvdb.collection.results import Results
from hvdb.collection.searching import Searching
from hvdb.collection.upkeep import Upkeep
from hvdb.errors import InputError
from hvdb.files import StrPath, default_database, is_url
from hvdb.ports import Connection, Device
from hvdb.schema.hit import Hit
from hvdb.schema.payload import FOLDERS, ITS_FOLDERS, ITS_NAME, PATH, point_id
from hvdb.storage.base import Fields
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.restricted import RestrictedDatabase, picked
from hvdb.where import find_fields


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

    def showing(self, fields: Sequence[str]) -> Showcase:
        """Make a view for strangers, which knows only some of the collection's fields.

        Args:
            fields: The columns and fields that may be shown, filtered, sorted, counted and searched.

        Returns:
            The view. It shares this collection's database, and closes with it.

        Raises:
            InputError: A field does not exist, or is part of a file's path.
        """
        found = find_fields(self._database.to_read(), fields)
        for name, (path, _) in found.items():
            if path in (PATH, FOLDERS) or path[-1] in (ITS_NAME, ITS_FOLDERS):
                raise InputError(f"{name!r} would show the files' paths.")
        shown = {name.lower(): field for name, field in found.items()}
        return Showcase(self._database, self._model, shown)

    def close(self) -> None:
        """Let go of the database. A client of your own stays open."""
        self._database.store.close()


class Showcase(Collection):
    """What `Collection.showing` gives. Pass each hit through `for_strangers` before it is sent out."""

    def __init__(self, database: Database, model: CollectionModel, fields: Fields) -> None:
        super().__init__(RestrictedDatabase(database, fields), model)
        self._fields = fields

    def for_strangers(self, hit: Hit) -> Hit:
        """Take from a hit all that the view hides.

        Args:
            hit: From this view.

        Returns:
            The hit with only the view's fields, no path, and no prompt, which may be a hidden column's value.
            A key that is a path becomes an opaque one.
        """
        is_path = isinstance(hit.id, str) and (os.path.isabs(hit.id) or is_url(hit.id))
        key = point_id(str(hit.id)) if is_path else hit.id
        return replace(hit, id=key, path=None, prompt=None, payload=picked(self._fields, hit.payload))
