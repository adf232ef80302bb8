"""Reading and writing a collection's record."""

from hvdb.ports import Store
from hvdb.repository.documents import Documents
from hvdb.schema import record as schema
from hvdb.schema.document import from_json, to_json
from hvdb.schema.record import Record

RECORD = "record"


def encode_record(record: Record) -> bytes:
    return to_json(record, indent=2)


def decode_record(data: bytes) -> Record:
    return from_json(data, Record, "This collection's record", schema.FORMAT)


def read_record(documents: Documents) -> Record | None:
    return documents.find(RECORD, decode_record)


def write_record(store: Store, record: Record) -> None:
    store.write_document(RECORD, encode_record(record))
