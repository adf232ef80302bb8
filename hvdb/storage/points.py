"""Reading a collection asset by asset."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hvdb.arrays import Array
from hvdb.filters import Filter
from hvdb.ports import Payload, PointId
from hvdb.schema.payload import part_number
from hvdb.storage.base import Repository

_NOT_READ = np.empty(0, np.float32)


class Point(NamedTuple):
    id: PointId
    payload: Payload
    embedding: Array = _NOT_READ

    @property
    def part_number(self) -> int:
        return part_number(self.payload)


def parts_by_asset(
    repository: Repository, where: Filter, *, embeddings: bool = False
) -> Iterator[list[Point]]:
    """Each asset's parts that pass, in order. Their ids begin alike, so a scroll gives them in a row."""
    points = _embedded(repository, where) if embeddings else _plain(repository, where)
    for _, parts in groupby(points, lambda point: repository.asset_of(point.id)):
        yield sorted(parts, key=lambda point: point.part_number)


def _plain(repository: Repository, where: Filter) -> Iterator[Point]:
    for points in repository.store.scroll(where, batch=2048):
        yield from map(Point, points.ids, points.payloads)


def _embedded(repository: Repository, where: Filter) -> Iterator[Point]:
    for batch in repository.stream(where, payload=True):
        yield from map(Point, *batch)
