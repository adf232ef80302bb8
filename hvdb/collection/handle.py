"""What every part of the facade works with."""

from hvdb.repository.model import CollectionModel
from hvdb.repository.opening import Opener


class Handle:
    def __init__(self, opener: Opener, model: CollectionModel) -> None:
        self._opener = opener
        self._model = model
