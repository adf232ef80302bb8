"""What every flow works with: a store, its record and notions, and the model that goes with them."""

import os
import uuid
from collections.abc import Iterator, Sequence

import numpy as np

from hvdb.arrays import Array, batched, unit
from hvdb.errors import InputError, NotFoundError, suggest
from hvdb.filters import Filter
from hvdb.notions.shelf import Shelf
from hvdb.ports import Device, Encoder, Layout, Payload, PointId, Points, Store
from hvdb.repository.model import CollectionModel
from hvdb.schema.payload import OWN_FIELDS, lookup, own_fields, point_id
from hvdb.schema.record import RECORD, Adoption, Record

_MAX_IDS_TO_SAMPLE_FROM = 1_000_000


class Backend:
    def __init__(
        self, store: Store, name: str, model: str | None, device: Device, vector: str | None = None
    ) -> None:
        self.store, self.name, self.model, self.device, self.vector = store, name, model, device, vector
        self.shelf = Shelf(store)
        self._record: tuple[str, Record] | None = None
        self.models = CollectionModel(name, model, device)

    def stored_record(self) -> Record | None:
        stamp, cached = self.store.documents().get(RECORD), self._record
        if cached and cached[0] == stamp:
            return cached[1]
        data = self.store.read_document(RECORD) if stamp else None
        if not (stamp and data):
            return None
        self._record = cached = stamp, Record.from_bytes(data)
        return cached[1]

    def record(self) -> Record:
        """The stored record, or a passing one for a Qdrant collection that hvdb only reads."""
        return self.stored_record() or self.guest_record()

    def guest_record(self) -> Record:
        vectors = self.store.vectors()
        if not vectors:
            raise NotFoundError(
                f"There is no collection {self.name!r} in {self.store.location}."
                f"{suggest(self.name, self.store.collections())} Make it with `hvdb ingest`."
            )
        name = next(iter(vectors)) if self.vector is None and len(vectors) == 1 else self.vector
        if name is None or name not in vectors:
            raise InputError(
                f"Choose one of the vectors of {self.name!r} with --vector: {', '.join(vectors)}."
            )
        return Record(vectors[name].dim, None, name, Adoption(), uid="")

    def writable_record(self) -> Record:
        """The record of a collection in which hvdb may keep notions."""
        record = self.record()
        if not record.uid:
            raise InputError(
                f"hvdb did not make the collection {self.name!r}. Adopt it with `hvdb attach` first."
            )
        return record

    def own_record(self, action: str) -> Record | None:
        """The record of a collection whose points hvdb may change; None if it is yet to be made."""
        record = self.stored_record()
        if record.adoption if record else self.store.vectors() and not self.stored_record():
            raise InputError(
                f"The points of {self.name!r} belong to another application, so hvdb will not {action}."
            )
        return record

    def create(self, record: Record, layout: Layout) -> Record:
        """Make the collection, or finish making it. Another process may get there first."""
        with self.store.exclusive():
            self.store.create({record.vector: record.spec}, layout, {RECORD: record.to_bytes()})
            stored = self.record()
            if stored.uid != record.uid:
                if record.model:
                    self.models.require_same(stored, record.model)
                return self.create(stored, layout)
            for path, kind in OWN_FIELDS.values():
                self.store.index_field(path, kind)
        return stored

    def encoder(self, record: Record | None) -> Encoder:
        return self.models.encoder(record)

    def stream(
        self, record: Record, where: Filter = (), *, payload: bool = False
    ) -> Iterator[tuple[list[PointId], list[Payload], Array]]:
        for points in self.store.scroll(where, vectors=[record.vector], payload=payload):
            if points:
                yield points.ids, points.payloads, embeddings(record, points.vectors[record.vector])

    def sample_points(
        self, record: Record, size: int, where: Filter = (), *, payload: bool = False
    ) -> Iterator[Points]:
        """Up to `size` points from all over the collection, the same ones each time."""
        ids: list[PointId] = []
        # hvdb's ids are hashes, so the first ones are a fair sample. Other people's follow their catalogue.
        for points in self.store.scroll(where, payload=False, batch=2048):
            ids += points.ids
            if len(ids) >= (_MAX_IDS_TO_SAMPLE_FROM if record.adoption else size):
                break
        batches = batched(ids[:: max(1, len(ids) // size)][:size], 512)
        return filter(
            None, (self.store.retrieve(batch, vectors=[record.vector], payload=payload) for batch in batches)
        )

    def sample(self, record: Record, size: int, where: Filter = ()) -> Array:
        batches = [points.vectors[record.vector] for points in self.sample_points(record, size, where)]
        return embeddings(record, np.concatenate([np.empty((0, record.dim), np.float32), *batches]))


def embeddings(record: Record, stored: Array) -> Array:
    """Stored vectors as the model gave them: float16 leaves their length a little off one."""
    return stored if record.curvature else unit(stored)


def ids_of(record: Record, keys: Sequence[str | int]) -> list[PointId]:
    return [parse_id(key) if record.adoption else point_id(key) for key in map(str, keys)]


def parse_id(text: str) -> PointId:
    try:
        return int(text) if text.isdecimal() and int(text) < 1 << 64 else str(uuid.UUID(text))
    except ValueError:
        raise NotFoundError(f"{text[:80]!r} is not a Qdrant id: those are integers or UUIDs.") from None


def describe(record: Record, id: PointId, payload: Payload) -> tuple[str | int, str | None]:
    """A point's key and the path of its image."""
    if not record.adoption:
        own = own_fields(payload)
        return own.get("key", id), own.get("path")
    field, root = record.adoption.path_field or "path", record.adoption.image_root
    path = payload.get(field) or lookup(payload, tuple(field.split(".")))
    if not isinstance(path, str):
        return id, None
    return id, os.path.join(root, path) if root and "://" not in path else path
