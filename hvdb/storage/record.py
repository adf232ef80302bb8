"""What a collection says about itself."""

import json
import uuid
from typing import Literal

import msgspec

from hvdb.ports import ModelInfo, PrecisionChoice, Store
from hvdb.schema.document import from_json, to_json
from hvdb.storage.documents import Documents
from hvdb.storage.migrations import RECORD_MIGRATIONS

RECORD = "record"
FORMAT = len(RECORD_MIGRATIONS) + 1
VECTOR_PREFIX = "hvdb_notion_"  # of the named vectors that hvdb adds


class Attachment(msgspec.Struct, frozen=True):
    """Marks a collection whose points belong to another application."""

    path_field: str | None = None
    image_root: str | None = None


class Record(msgspec.Struct, frozen=True):
    dim: int
    model: ModelInfo | None
    vector: str = "image"
    attachment: Attachment | None = None
    uid: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)  # shared with the collection's copies
    has_parts: bool = False  # until an asset has several, counting assets needs no filter
    has_words: bool = False  # whether every point lists its words
    # What an ingest does unless it is told otherwise.
    precision: Literal["auto", "fp32"] = "fp32"
    videos: bool = True
    format: int = FORMAT


def new_record(dim: int, model: ModelInfo | None, precision: PrecisionChoice | None = None) -> Record:
    """A lossy precision suits one machine, so it is remembered as "auto"."""
    return Record(dim, model, has_words=True, precision="fp32" if precision == "fp32" else "auto")


def encode_record(record: Record) -> bytes:
    return to_json(record, indent=2)


def decode_record(data: bytes) -> Record:
    return from_json(data, Record, "This collection's record", FORMAT, RECORD_MIGRATIONS)


def read_record(documents: Documents) -> Record | None:
    return documents.find(RECORD, decode_record)


def write_record(store: Store, record: Record) -> None:
    store.write_document(RECORD, encode_record(record))


def store_migrated_record(store: Store) -> None:
    """Called before a write. It is one atomic step, so a kill leaves the old record or the new."""
    with store.exclusive():
        data = store.read_document(RECORD)
        if data and json.loads(data)["format"] < FORMAT:
            write_record(store, decode_record(data))
