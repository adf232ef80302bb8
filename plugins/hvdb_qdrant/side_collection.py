"""A server keeps hvdb's documents as the points of a small collection beside the real one."""

import base64
import hashlib
import uuid

from qdrant_client import models

from hvdb_qdrant.common import SIDE_SUFFIX
from hvdb_qdrant.connection import Server, ServerError

_PAGE = 64


class SideCollection:
    def __init__(self, server: Server, collection: str) -> None:
        self._call, self._client, self._name = server, server.client, collection + SIDE_SUFFIX
        self._is_known_to_exist = False

    def exists(self) -> bool:
        self._is_known_to_exist = self._is_known_to_exist or self._call(
            self._client.collection_exists, self._name
        )
        return self._is_known_to_exist

    def create(self, replicas: int | None) -> None:
        create_if_missing(
            self._call, self._name, vectors_config={}, shard_number=1, replication_factor=replicas
        )

    def drop(self) -> None:
        self._is_known_to_exist = False
        self._call(self._client.delete_collection, self._name)

    def stamps(self) -> dict[str, str]:
        stamps: dict[str, str] = {}
        offset = None
        while self.exists():
            try:
                records, offset = self._call(
                    self._client.scroll,
                    self._name,
                    limit=_PAGE,
                    offset=offset,
                    with_payload=["name", "stamp"],
                )
            except ServerError as error:
                self._is_known_to_exist = False
                if error.status not in (400, 404) or self.exists():
                    raise
                return {}  # someone has deleted the collection
            stamps |= {each.payload["name"]: each.payload["stamp"] for each in records if each.payload}
            if offset is None:
                break
        return stamps

    def read(self, name: str) -> bytes | None:
        records = self._call(self._client.retrieve, self._name, [_id(name)]) if self.exists() else []
        return base64.b64decode(records[0].payload["data"]) if records and records[0].payload else None

    def write(self, name: str, data: bytes, *, replace: bool) -> bool:
        if not replace and self.read(name) is not None:
            return False
        payload = {
            "name": name,
            "stamp": hashlib.sha256(data).hexdigest(),
            "data": base64.b64encode(data).decode(),
        }
        # A filtered upsert inserts new points, but changes only those that match. None matches this.
        only_if_new = models.Filter(must_not=[models.HasIdCondition(has_id=[_id(name)])])
        self._call(
            self._client.upsert,
            self._name,
            [models.PointStruct(id=_id(name), vector={}, payload=payload)],
            wait=True,
            ordering=models.WriteOrdering.MEDIUM,  # through one replica, so that all agree on who was first
            update_filter=None if replace else only_if_new,
        )
        return replace or self.read(name) == data

    def delete(self, name: str) -> None:
        if self.exists():
            self._call(self._client.delete, self._name, models.PointIdsList(points=[_id(name)]), wait=True)


def create_if_missing(server: Server, name: str, **settings: object) -> None:
    if not server(server.client.collection_exists, name):
        try:
            server(server.client.create_collection, name, **settings)  # type: ignore[arg-type]
        except ServerError:
            if not server(server.client.collection_exists, name):  # or another machine was quicker
                raise


def _id(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"hvdb:{name}"))
