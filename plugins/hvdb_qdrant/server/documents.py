"""A server keeps hvdb's documents as the points of a small collection beside the real one.

A document is one point, with its `name`, its `stamp` and its `data` in base64. If that would overfill a
request, the point has only the first piece, and the number of `pieces`. The others are points with `data`
alone. They are written first, under ids that depend on the stamp, so that a change is still atomic.
"""

import base64
import hashlib
import uuid

from more_itertools import sliced
from qdrant_client import models

from hvdb.errors import FormatError
from hvdb.ports import Payload
from hvdb_qdrant.common import SIDE_SUFFIX
from hvdb_qdrant.server.collection import REQUEST_BYTES, ServerCollection
from hvdb_qdrant.server.connection import Server, ServerError

_PAGE = 64
# Writes go through one replica, so that all agree on who was first.
_IN_ORDER = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}


class SideCollection:
    def __init__(self, server: Server, collection: str) -> None:
        self._points = ServerCollection(server, collection + SIDE_SUFFIX)
        self._call, self._client, self.name = self._points.call, server.client, self._points.name
        self.is_forbidden = False  # to a key for certain collections only

    def exists(self) -> bool:
        """Whether it is there, and can be read."""
        try:
            return not self.is_forbidden and self._points.exists()
        except ServerError as error:
            if error.status != 403:
                raise
        self.is_forbidden = True
        return False

    def create(self, replicas: int | None) -> None:
        self._points.create_if_missing(vectors_config={}, shard_number=1, replication_factor=replicas)

    def drop(self) -> None:
        self._points.drop()

    def stamps(self) -> dict[str, str]:
        stamps: dict[str, str] = {}
        offset = None
        while self.exists():
            try:
                page = self._points.settings.limit("max_query_limit", _PAGE)
                records, offset = self._call(
                    self._client.scroll, limit=page, offset=offset, with_payload=["name", "stamp"]
                )
            except ServerError as error:
                if error.status != 404 or self.exists():
                    raise
                return {}  # someone has deleted the collection
            stamps |= {each.payload["name"]: each.payload["stamp"] for each in records if each.payload}
            if offset is None:
                break
        return stamps

    def read(self, name: str) -> bytes | None:
        first = self._payload(_id(name)) if self.exists() else None
        if not first:
            return None
        pieces = [first["data"]]
        for id in _later_ids(first):
            if piece := self._payload(id):
                pieces.append(piece["data"])
            elif self._heading(name).get("stamp") != first["stamp"]:
                return self.read(name)  # it was replaced meanwhile
            else:
                raise FormatError(f"A piece of {name!r} is missing from {self.name!r}.")
        return base64.b64decode("".join(pieces))

    def write(self, name: str, data: bytes, *, replace: bool) -> bool:
        before = self._heading(name)
        if before and not replace:
            return False
        first, *later = list(sliced(base64.b64encode(data).decode(), REQUEST_BYTES)) or [""]
        heading = {"name": name, "stamp": hashlib.sha256(data).hexdigest(), "pieces": 1 + len(later)}
        for id, piece in zip(_later_ids(heading), later, strict=True):
            self._put(id, {"data": piece})
        # A filtered upsert inserts new points, but changes only those that match. None matches this.
        only_if_new = models.Filter(must_not=[models.HasIdCondition(has_id=[_id(name)])])
        self._put(_id(name), heading | {"data": first}, None if replace else only_if_new)
        is_written = replace or self._heading(name).get("stamp") == heading["stamp"]
        if before.get("stamp") != heading["stamp"]:
            self._remove(_later_ids(before if is_written else heading))
        return is_written

    def delete(self, name: str) -> None:
        if self.exists():
            self._remove([_id(name), *_later_ids(self._heading(name))])

    def _heading(self, name: str) -> Payload:
        return self._payload(_id(name), ["name", "stamp", "pieces"]) or {}

    def _payload(self, id: str, fields: list[str] | bool = True) -> Payload | None:
        records = self._call(self._client.retrieve, [id], with_payload=fields)
        return records[0].payload if records else None

    def _put(self, id: str, payload: Payload, only_if: models.Filter | None = None) -> None:
        point = models.PointStruct(id=id, vector={}, payload=payload)
        self._call(self._client.upsert, [point], update_filter=only_if, **_IN_ORDER)

    def _remove(self, ids: list[str]) -> None:
        if ids:
            self._call(self._client.delete, models.PointIdsList(points=list(ids)), **_IN_ORDER)


def _id(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"hvdb:{name}"))


def _later_ids(heading: Payload) -> list[str]:
    numbers = range(1, heading.get("pieces", 1))
    return [_id(f"{heading['name']}/{heading['stamp']}/{number}") for number in numbers]
