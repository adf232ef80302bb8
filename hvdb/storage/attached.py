"""A Qdrant collection that belongs to another application. Each of its points counts as an asset."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from hvdb.filters import EACH, FieldPath, Filter
from hvdb.ports import FieldKind, Payload, PointId, Store
from hvdb.schema.columns import kind_of
from hvdb.schema.hit import Hit
from hvdb.schema.payload import ITS_FOLDERS, ITS_NAME, lookup
from hvdb.storage.base import Fields, Repository, StoredFile, parse_point_id
from hvdb.storage.record import Attachment


class AttachedRepository(Repository):
    is_sole_writer = False
    has_random_ids = False  # they may follow the owner's catalogue

    def fields(self) -> Fields:
        """Those that the first thousand points have, with `name` and `folder` if they have paths."""
        return self.fields_with(())

    def fields_with(self, payloads: Iterable[Payload]) -> Fields:
        fields: dict[str, tuple[FieldPath, FieldKind]] = {}
        for payload in chain(first_payloads(self.store), payloads):
            for path, kind in leaves(payload):
                name = field_name(path)
                if name not in fields or kind == "float":
                    fields[name] = path, kind
        path_field = (self.record.attachment or Attachment()).path_field or "path"
        for path, kind in list(fields.values()):
            if kind == "text" and ".".join(path) == path_field:
                fields.setdefault("name", ((*path, ITS_NAME), "text"))
                fields.setdefault("folder", ((*path, ITS_FOLDERS), "text"))
        return fields

    def first_parts(self) -> Filter:
        return []

    def asset_of(self, id: PointId) -> PointId:
        return id

    def ids_for(self, key: str | int) -> list[PointId]:
        return [parse_point_id(str(key))]

    def to_hit(self, id: PointId, payload: Payload) -> Hit:
        return Hit(id, self._path(payload), 0.0, payload)

    def parts_of(self, key: str | int) -> list[Hit]:
        return [self.get(key)]

    def content_hash(self, payload: Payload) -> str | None:
        return None

    def find_files(self, hashes: Iterable[str], paths: Iterable[str]) -> Iterator[StoredFile]:
        return iter(())

    def find_copies(self, hashes: Iterable[str], where: Filter) -> dict[str, list[PointId]]:
        return {}

    def _path(self, payload: Payload) -> str | None:
        attachment = self.record.attachment or Attachment()
        field = attachment.path_field or "path"
        path = payload.get(field) or lookup(payload, tuple(field.split(".")))
        if not isinstance(path, str):
            return None
        if attachment.image_root and "://" not in path:
            return os.path.join(attachment.image_root, path)
        return path


def first_payloads(store: Store) -> Iterator[Payload]:
    for points in islice(store.scroll(batch=500), 2):
        yield from points.payloads


def field_name(path: FieldPath) -> str:
    return ".".join(part for part in path if part != EACH).lower()


def leaves(payload: Payload, above: FieldPath = ()) -> Iterator[tuple[FieldPath, FieldKind]]:
    for name, value in payload.items():
        path, items = (*above, name), value if isinstance(value, list) else []
        if isinstance(value, dict):
            yield from leaves(value, path)
        elif items and isinstance(items[0], dict):
            for item in items:
                yield from leaves(item, (*path, EACH)) if isinstance(item, dict) else ()
        elif kind := kind_of(items[0] if items else value):
            yield path, kind
