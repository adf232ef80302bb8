"""Reading and writing a collection's record."""

from typing import Final, Literal

from hvdb.ports import ModelInfo, PrecisionChoice, Store
from hvdb.schema import record as schema
from hvdb.schema.document import from_json, to_json
from hvdb.schema.record import Record
from hvdb.storage.documents import Documents

RECORD = "record"
NEW_NOTION_METHOD: Final = "balanced"


def new_record(
    dim: int, model: ModelInfo | None, precision: PrecisionChoice | None = None, *, videos: bool = True
) -> Record:
    """For a collection that is made now. `Record`'s own defaults are those of the release 0.1.0."""
    remembered: Literal["auto", "fp32"] = "fp32" if precision == "fp32" else "auto"
    return Record(dim, model, precision=remembered, videos=videos, notion_method=NEW_NOTION_METHOD)


def encode_record(record: Record) -> bytes:
    return to_json(record, indent=2)


def decode_record(data: bytes) -> Record:
    return from_json(data, Record, "This collection's record", schema.FORMAT)


def read_record(documents: Documents) -> Record | None:
    return documents.find(RECORD, decode_record)


def write_record(store: Store, record: Record) -> None:
    store.write_document(RECORD, encode_record(record))
