"""A collection's points in memory, for comparing every asset with all the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.filters import Filter
from hvdb.notions.space import Space
from hvdb.ports import PointId
from hvdb.progress import task
from hvdb.schema.payload import lookup
from hvdb.search.fields import Field, Value, key_order
from hvdb.storage.base import Repository
from hvdb.storage.points import Point, parts_by_asset
from hvdb.text import restored


@dataclass
class Column:
    """A field's values, in the form in which they are compared."""

    field: Field
    own: list[list[Value]]  # for each asset: what `Relations` would ask for
    held: list[list[Value]]  # for each point: what the store would match


@dataclass
class VectorMatrix:
    """Assets are numbered as they are read, and each one's points follow one another."""

    columns: list[Column]
    keys: list[str | int] = field(default_factory=list)
    first_points: list[int] = field(default_factory=list)
    # For each point:
    ids: list[PointId] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    hashes: list[str | None] = field(default_factory=list)
    points: Array = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @classmethod
    def read(
        cls, repository: Repository, space: Space, where: Filter, fields: Sequence[Field]
    ) -> "VectorMatrix":
        matrix = cls([Column(each, [], []) for each in fields])
        blocks = [space.embed(np.empty((0, repository.record.dim), np.float32))]
        with task("Reading", repository.store.count(where)) as advance:
            for assets in chunked(parts_by_asset(repository, where, embeddings=True), 1024):
                for parts in assets:
                    matrix._add(repository, parts)
                blocks.append(space.embed(np.array([part.embedding for parts in assets for part in parts])))
                advance(len(blocks[-1]))
        matrix.points = np.concatenate(blocks)
        return matrix

    def assets_by_key(self) -> list[int]:
        return sorted(range(len(self.keys)), key=lambda asset: key_order(self.keys[asset]))

    def _add(self, repository: Repository, parts: list[Point]) -> None:
        first = repository.to_hit(parts[0].id, parts[0].payload)
        self.first_points.append(len(self.ids))
        for part in parts:
            self.ids.append(part.id)
            self.owners.append(len(self.keys))
            self.hashes.append(repository.content_hash(part.payload))
        self.keys.append(first.id)
        for column in self.columns:
            column.own.append(list(map(column.field.comparable, column.field.own_items(first))))
            column.held += (list(_held(column.field, part)) for part in parts)


def _held(field: Field, part: Point) -> Iterator[Value]:
    for item in field.items(lookup(part.payload, field.path)):
        yield field.comparable(restored(item) if isinstance(item, str) else item)
