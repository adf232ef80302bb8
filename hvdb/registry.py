"""Finds stores, encoders and exporters by entry point. The built-in ones have no other way in."""

import os
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from hvdb.errors import InputError
from hvdb.ports import Connection, Encoder, Exporter, Runtime, Store


@cache
def _installed() -> Any:
    """Read once, as it visits every installed package. Its type changed in Python 3.12."""
    return entry_points()


def open_store(db: object, collection: str, connection: Connection) -> Store:
    """A URL's scheme picks the store. Any other text is a folder, and any other object a client."""
    if isinstance(db, str) and "://" in db:
        kind = db.partition("://")[0].lower()
    else:
        kind = "folder" if isinstance(db, str | os.PathLike) else "client"
    stores = _installed().select(group="hvdb.stores")
    if kind not in stores.names:
        raise InputError(f"No store handles {kind}:// addresses. Give a folder or an http(s):// URL.")
    store: Store = stores[kind].load()(db, collection, connection)
    return store


def open_encoder(model: str, runtime: Runtime) -> Encoder:
    """`NAME:anything` goes to the encoder registered as NAME, and every other model to ONNX Runtime."""
    encoders = _installed().select(group="hvdb.encoders")
    prefix = model.partition(":")[0]
    encoder: Encoder = encoders[prefix if prefix in encoders.names else "onnx"].load()(model, runtime)
    return encoder


def exporter() -> Exporter:
    export: Exporter = _installed().select(group="hvdb.exporters")["onnx"].load()
    return export
