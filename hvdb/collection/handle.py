"""What every part of the facade works with."""

from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database


class Handle:
    def __init__(self, database: Database, model: CollectionModel) -> None:
        self._database = database
        self._model = model
