"""A collection that hvdb made."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from hvdb.files import absolute
from hvdb.filters import AnyOf, Between, Filter, Not, OneOf
from hvdb.ports import Payload, PointId
from hvdb.schema.hit import Hit
from hvdb.schema.payload import (
    HASH,
    NAME,
    OWN,
    OWN_FIELDS,
    PART_NUMBER,
    PATH,
    WORDS,
    from_payload,
    id_stem,
    lookup,
    part_number,
    point_id,
    shown_payload,
    with_words,
)
from hvdb.storage.base import Fields, Repository, StoredFile
from hvdb.storage.columns import stored_kinds
from hvdb.storage.record import read_record, write_record
from hvdb.text import storable

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class OwnRepository(Repository):
    is_sole_writer = True
    has_random_ids = True  # they are hashes

    def fields(self) -> Fields:
        """A user's column wins a clash."""
        return OWN_FIELDS | {name: ((name,), kind) for name, kind in stored_kinds(self.store).items()}

    def first_parts(self) -> Filter:
        return [Not(Between(PART_NUMBER, gte=1))] if self.record.has_parts else []

    def asset_of(self, id: PointId) -> PointId:
        return id_stem(id)

    def ids_for(self, key: str | int) -> list[PointId]:
        """A key that is a path may be typed from the current folder, or be hidden behind its point's id."""
        text = str(key)
        as_alias = [text] if _UUID.fullmatch(text) else []
        return list(dict.fromkeys([point_id(text), point_id(absolute(text)), *as_alias]))

    def to_hit(self, id: PointId, payload: Payload) -> Hit:
        shown = shown_payload(payload)
        own = shown[OWN]
        path = None if own.get("displaced") else own.get("path")
        region = tuple(own["region"]) if "region" in own else None
        return Hit(own.get("key", id), path, 0.0, shown, time=own.get("time"), region=region)

    def parts_of(self, key: str | int) -> list[Hit]:
        first = self.get(key)
        count = first.payload[OWN].get("parts", 1)
        ids = [point_id(str(first.id), number) for number in range(1, count)]
        return [first, *sorted(self.hits(ids).values(), key=lambda hit: part_number(hit.payload))]

    def content_hash(self, payload: Payload) -> str | None:
        digest: str | None = lookup(payload, HASH)
        return digest

    def find_files(self, hashes: Iterable[str], paths: Iterable[str]) -> Iterator[StoredFile]:
        conditions = [OneOf(HASH, sorted(hashes)), OneOf(PATH, sorted(map(storable, paths)))]
        where = [AnyOf([each for each in conditions if each.values])]
        found = [
            (id, from_payload(payload).part, embedding)
            for batch in self.stream(where, payload=True)
            for id, payload, embedding in zip(*batch, strict=True)
        ]
        for id, part, embedding in sorted(found, key=lambda each: each[1].order_in_file):
            yield StoredFile(id, None if part.displaced else part.path, part.hash, embedding)

    def find_copies(self, hashes: Iterable[str], where: Filter) -> dict[str, list[PointId]]:
        found = [
            (id, from_payload(payload).part)
            for points in self.store.scroll([*where, OneOf(HASH, sorted(hashes))])
            for id, payload in zip(points.ids, points.payloads, strict=True)
        ]
        copies = defaultdict(list)
        for id, part in sorted(found, key=lambda each: each[1].order_in_file):
            copies[str(part.hash)].append(id)
        return copies

    def index_fields(self) -> None:
        for path, kind in OWN_FIELDS.values():
            if path != NAME:
                self.store.index_field(path, kind)
        self.store.index_words(WORDS)
        if self.record.has_parts:
            self.store.index_field(PART_NUMBER, "integer")

    def list_words(self) -> None:
        """Give the points that lack them their words. After a kill, the next ingest goes on."""
        if self.record.has_words:
            return
        self.store.index_words(WORDS)
        for batch in self.store.scroll(payload=False):
            with self.store.exclusive():
                points = self.store.retrieve(batch.ids)
                pairs = zip(points.ids, points.payloads, strict=True)
                changed = {id: new for id, old in pairs if (new := with_words(old)) != old}
                if changed:
                    self.store.set_payloads(list(changed), list(changed.values()))
        self.update_record(has_words=True)

    def expect_parts(self) -> None:
        """Called before an asset with several parts is written."""
        if not self.record.has_parts:
            self.store.index_field(PART_NUMBER, "integer")
            self.update_record(has_parts=True)

    def update_record(self, **changes: Any) -> None:
        with self.store.exclusive():
            self.record = replace(read_record(self.documents) or self.record, **changes)
            write_record(self.store, self.record)
