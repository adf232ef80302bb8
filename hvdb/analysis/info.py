"""A collection in brief."""

import json
from dataclasses import dataclass, field

import xxhash

from hvdb.notions.stored import StoredNotions
from hvdb.ports import FieldKind, Points, Store
from hvdb.storage.base import Repository
from hvdb.storage.sources import known_sources

_PROBED = 64


@dataclass(frozen=True)
class Info:
    """What a collection holds.

    Attributes:
        db: The database's folder or address.
        collection: The collection's name.
        points: The number of assets.
        model: The name of the model that made the vectors, if it is known.
        reads_text: Whether that model can embed text.
        dim: The vectors' width.
        geometry: "spherical" or "hyperbolic".
        adopted: Whether the points belong to another application.
        notions: The stored notions' names.
        fields: What a filter can name, with the kind of each.
        parts: The number of pictures in all the assets, which is the number of Qdrant points.
        folders: The folders that `refresh` ingests, each with its excludes.
        precision: What an ingest uses unless it is told otherwise: "auto" or "fp32".
    """

    db: str
    collection: str
    points: int
    model: str | None
    reads_text: bool
    dim: int
    geometry: str
    adopted: bool
    notions: list[str]
    fields: dict[str, FieldKind]
    parts: int = 0
    folders: dict[str, list[str]] = field(default_factory=dict)
    precision: str = "fp32"


def collection_info(repository: Repository) -> Info:
    record = repository.record
    return Info(
        db=repository.store.location,
        collection=repository.name,
        points=repository.count_assets(),
        model=record.model.name if record.model else None,
        reads_text=bool(record.model and record.model.reads_text),
        dim=record.dim,
        geometry=repository.geometry.name,
        adopted=record.attachment is not None,
        notions=StoredNotions(repository).names(),
        fields={name: kind for name, (_, kind) in repository.fields().items()},
        parts=repository.store.count(),
        folders={source.path: list(source.exclude) for source in known_sources(repository.store)},
        precision=record.precision,
    )


def collection_revision(store: Store) -> str:
    """Where the store keeps no revision, its first points stand for all."""
    points = store.revision() or next(store.scroll(batch=_PROBED), Points([])).payloads
    state = json.dumps([store.documents(), store.count(), points], sort_keys=True)
    return xxhash.xxh3_64_hexdigest(state.encode())
