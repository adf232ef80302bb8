"""The collection that an ingest writes to. A new one is made only once there is something to store."""

from collections.abc import Callable, Sequence

from hvdb.files import is_url
from hvdb.ingest.catalogues import Catalogues
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.scope import Scope
from hvdb.notions.writing import finish_writing
from hvdb.ports import Layout, ModelInfo
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.remote.allowed import remember
from hvdb.storage.assets import under
from hvdb.storage.columns import register_columns
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.own import OwnRepository
from hvdb.storage.record import Record, new_record
from hvdb.storage.sources import Source


class Destination:
    """Nothing is written until it is opened.

    Attributes:
        repository: None until the collection is made.
        record: As it was before the ingest. None for a new collection.
        urls: The remote sources.
        scope: What is taken, and what is left out.
        catalogues: The one that was given, or else those that are remembered.
        videos: Whether videos are taken.
    """

    def __init__(
        self,
        database: Database,
        model: CollectionModel,
        sources: Sequence[Source],
        options: IngestOptions,
        file_systems: FileSystems,
    ) -> None:
        self._database, self._model, self._options = database, model, options
        self._is_open = False
        self.name, self.store = database.name, database.store
        self.repository = database.find_own("add, change or prune any")
        self.record = self.repository.record if self.repository else None
        self.urls = [source.path for source in sources if is_url(source.path)]
        self.scope = Scope(database.store, sources, file_systems)
        self.catalogues = Catalogues(database.store, self.scope, options)
        takes_videos = self.record.videos if self.record else True
        self.videos = takes_videos if options.videos is None else options.videos

    def has_assets_under(self, path: str) -> bool:
        return self.repository is not None and self.repository.store.count(under(path)) > 0

    def open_if_it_exists(self) -> None:
        """So that it learns of the sources and the catalogue even if no file has changed."""
        if self.repository and not self._is_open:
            self._open(self.repository.record)

    def open(self, model_info: Callable[[], ModelInfo]) -> OwnRepository:
        """The collection. If it is new, it is made for the model that has read the files."""
        self.open_if_it_exists()
        if self.repository:
            return self.repository
        info = model_info()
        return self._open(new_record(info.dim, info, self._options.precision))

    def note_catalogues_as_stored(self) -> None:
        if self.repository and self.catalogues.open:
            self.catalogues.note_as_stored()
            self.scope.save()

    def finish(self) -> None:
        if self.repository:
            finish_writing(self.repository)

    def _open(self, record: Record) -> OwnRepository:
        """Make the collection or finish making it, and note down what this ingest tells it."""
        repository = self._database.create(record, self._options.layout or Layout())
        if record.model:
            self._model.require_same(repository.record, record.model)  # another process may have made it
        if repository.record.videos != self.videos:
            repository.update_record(videos=self.videos)
        for catalogue in self.catalogues.open:
            register_columns(repository.store, catalogue.rows.kinds, catalogue.rows.forms)
        files = [each.known.file for each in self.catalogues.open if each.known]
        remember([*self.urls, *filter(is_url, files)])
        self.scope.save()
        self.repository, self._is_open = repository, True
        return repository
