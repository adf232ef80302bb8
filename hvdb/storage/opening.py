"""From a store to the repository that suits what is in it."""

from hvdb.errors import InputError, NotFoundError, Remedy, StoreError, suggest
from hvdb.geometry.manifolds import manifold_of
from hvdb.ports import Layout, Store
from hvdb.progress import log
from hvdb.storage.attached import AttachedRepository
from hvdb.storage.base import Repository
from hvdb.storage.documents import Documents
from hvdb.storage.own import OwnRepository
from hvdb.storage.record import (
    RECORD,
    VECTOR_PREFIX,
    Attachment,
    Record,
    decode_record,
    encode_record,
    read_record,
    store_migrated_record,
)


class Database:
    """Each call looks at the store anew, as another process may make, attach or delete the collection."""

    def __init__(self, store: Store, name: str, vector: str | None = None) -> None:
        self.store = store
        self.name = name
        self.vector = vector  # which one to read, of a collection that hvdb did not make
        self.documents = Documents(store)

    def stored_record(self) -> Record | None:
        return read_record(self.documents)

    def to_read(self) -> Repository:
        """Any Qdrant collection can be read, attached or not."""
        if record := self.stored_record():
            return self.with_record(record)
        if reason := self.store.why_no_documents():
            log.warning("Notions come only from files here: %s.", reason)
        return self.with_record(self.unattached_record())

    def require_documents(self) -> None:
        if reason := self.store.why_no_documents():
            raise StoreError(
                f"hvdb can only read {self.name!r}: {reason}. Use a key that covers both collections,",
                Remedy("or keep notions in files, with {}.", "`notion create --out FILE`", "fit_notion()"),
            )

    def to_keep_notions(self) -> Repository:
        """A collection that hvdb made, or one that is attached."""
        if record := self.stored_record():
            return self.with_record(record)
        self.require_documents()
        self.unattached_record()  # says so if there is no collection at all
        raise InputError(
            f"hvdb did not make the collection {self.name!r}.",
            Remedy("Attach it with {} first.", "`hvdb attach`", "attach()"),
        )

    def to_change_notions(self) -> Repository:
        repository = self.to_keep_notions()
        store_migrated_record(self.store)
        return repository

    def find_own(self, action: str) -> OwnRepository | None:
        """A collection whose points hvdb may change, or None if it is yet to be made."""
        # The record is written before the vectors, so with this order a half-made collection is not foreign.
        has_vectors = bool(self.store.vectors())
        record = self.stored_record()
        if not record:
            self.require_documents()
        is_foreign = record.attachment is not None if record else has_vectors
        if is_foreign:
            raise InputError(
                f"The points of {self.name!r} belong to another application, so hvdb will not {action}."
            )
        return OwnRepository(self.store, self.name, self.documents, record) if record else None

    def require_own(self, action: str) -> OwnRepository:
        if repository := self.find_own(action):
            return repository
        raise self._missing()

    def to_change_points(self, action: str) -> OwnRepository:
        repository = self.require_own(action)
        store_migrated_record(self.store)
        return repository

    def create(self, record: Record, layout: Layout) -> OwnRepository:
        """Make the collection, or finish making it.

        Another process may get there first. Then the result has that process's record.
        """
        with self.store.exclusive():
            proposed = self.store.read_document(RECORD) or encode_record(record)
            self._create(proposed, layout)
            accepted = self.store.read_document(RECORD) or proposed
            if accepted != proposed:
                self._create(accepted, layout)
            repository = self.to_change_points("add any")
            repository.index_fields()
        return repository

    def with_record(self, record: Record) -> Repository:
        kind = AttachedRepository if record.attachment else OwnRepository
        return kind(self.store, self.name, self.documents, record)

    def unattached_record(self) -> Record:
        """A passing record for a collection that hvdb did not make."""
        vectors = self.store.vectors()
        if not vectors:
            raise self._missing()
        choices = [name for name in vectors if not name.startswith(VECTOR_PREFIX)]
        name = choices[0] if self.vector is None and len(choices) == 1 else self.vector
        if name is None or name not in vectors:
            raise InputError(
                f"The vectors of {self.name!r} are: {', '.join(each or repr('') for each in choices)}.",
                Remedy("Choose one with {}.", "--vector", "vector="),
            )
        return Record(vectors[name].dim, None, name, Attachment())

    def _create(self, encoded_record: bytes, layout: Layout) -> None:
        record = decode_record(encoded_record)
        geometry = manifold_of(record.model.curvature if record.model else None)
        self.store.create({record.vector: geometry.vector_spec(record.dim)}, layout, {RECORD: encoded_record})

    def _missing(self) -> NotFoundError:
        similar = suggest(self.name, self.store.collections())
        return NotFoundError(
            f"There is no collection {self.name!r} in {self.store.location}.{similar}",
            Remedy("Make it with {}.", "`hvdb ingest`", "ingest()"),
        )
