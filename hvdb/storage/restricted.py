"""A collection as strangers may see it: with only some of its fields."""

from collections.abc import Iterable

from hvdb.ports import Payload
from hvdb.schema.payload import lookup
from hvdb.storage.attached import AttachedRepository
from hvdb.storage.base import Fields, Repository
from hvdb.storage.opening import Database
from hvdb.storage.own import OwnRepository
from hvdb.storage.record import Record


class RestrictedDatabase(Database):
    """Filters, sorting, counting and the search by words all go by `fields`, so none can probe the others."""

    def __init__(self, database: Database, fields: Fields) -> None:
        super().__init__(database.store, database.name, database.vector)
        self._fields = fields

    def with_record(self, record: Record) -> Repository:
        kind = _RestrictedAttached if record.attachment else _RestrictedOwn
        repository = kind(self.store, self.name, self.documents, record)
        repository.shown = self._fields
        return repository


def picked(fields: Fields, payload: Payload) -> Payload:
    values = {name: lookup(payload, path) for name, (path, _) in fields.items()}
    return {name: value for name, value in values.items() if value is not None}


class _Restricted(Repository):
    shown: Fields

    def fields(self) -> Fields:
        return self.shown

    def fields_with(self, payloads: Iterable[Payload]) -> Fields:
        return self.shown

    def searched_fields(self, payload: Payload) -> Payload:
        return picked(self.shown, payload)


class _RestrictedOwn(_Restricted, OwnRepository):
    pass


class _RestrictedAttached(_Restricted, AttachedRepository):
    pass
