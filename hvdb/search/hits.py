"""Stored points as users see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hvdb.arrays import batched
from hvdb.errors import InputError, NotFoundError
from hvdb.ports import Payload, PointId, Points
from hvdb.repository.backend import Backend, describe, ids_of, parse_id
from hvdb.repository.where import Where, make_filter
from hvdb.schema.payload import OWN, own_fields, user_columns
from hvdb.schema.record import Record


@dataclass(frozen=True)
class Hit:
    id: str | int
    path: str | None
    score: float
    payload: Payload
    prompt: str | None = None  # the notion's prompt that is nearest to this image

    def scored(self, score: float, prompt: str | None = None) -> "Hit":
        return replace(self, score=score, prompt=prompt)


def describe_ids(backend: Backend, record: Record, ids: Sequence[PointId]) -> dict[PointId, Hit]:
    """Those of the points that still exist, with no score yet."""
    hits: dict[PointId, Hit] = {}
    for batch in batched(ids, 2048):
        hits |= _as_hits(record, backend.store.retrieve(batch))
    return hits


def get(backend: Backend, key: str | int) -> Hit:
    record = backend.record()
    for hit in describe_ids(backend, record, ids_of(record, [key])).values():
        return hit
    raise NotFoundError(f"No point has the id {key!r}.")


def browse(backend: Backend, where: Where, limit: int, cursor: str | None) -> tuple[list[Hit], str | None]:
    record = backend.record()
    if limit < 1:
        raise InputError("A page holds at least one point.")
    hits: dict[PointId, Hit] = {}
    start = parse_id(cursor) if cursor else None
    for points in backend.store.scroll(make_filter(backend, record, where), batch=limit + 1, start=start):
        hits |= _as_hits(record, points)
        if len(hits) > limit:
            return list(hits.values())[:limit], str(list(hits)[limit])
    return list(hits.values()), None


def _as_hits(record: Record, points: Points) -> dict[PointId, Hit]:
    return {
        id: Hit(*describe(record, id, payload), 0.0, _shown(record, payload))
        for id, payload in zip(points.ids, points.payloads, strict=True)
    }


def _shown(record: Record, payload: Payload) -> Payload:
    if record.adoption:
        return payload
    own = own_fields(payload)
    own.pop("sketch", None)
    return user_columns(payload) | {OWN: own}
