"""Writing points together with their notion vectors."""

from collections.abc import Sequence

from hvdb.arrays import Array
from hvdb.errors import StoreError
from hvdb.notions.indexing import fill_index
from hvdb.notions.staleness import warn_of_stale_notions
from hvdb.notions.stored import StoredNotions
from hvdb.ports import Payload, PointId, Points
from hvdb.storage.base import Repository


def write_points(
    repository: Repository, ids: Sequence[PointId], payloads: Sequence[Payload], vectors: Array
) -> None:
    """An upsert replaces the whole point, so it has to carry every notion's vector.

    A server has no lock, so the points are written again if a notion changed meanwhile.
    """
    notions = StoredNotions(repository)
    vectors = repository.geometry.as_stored(vectors)
    with repository.store.exclusive():
        written_with = None
        while (stamps := notions.stamps()) != written_with:
            named = {repository.record.vector: vectors, **_notion_vectors(repository, vectors)}
            try:
                repository.store.upsert(Points(list(ids), list(payloads), named))
            except StoreError:
                if notions.stamps() == stamps:
                    raise
            written_with = stamps


def finish_writing(repository: Repository) -> None:
    """Give their vectors to the points that a new notion missed, and bring the search graph up to date."""
    existing = repository.store.vectors()
    notions = StoredNotions(repository).all()
    for notion in notions:
        if notion.vector in existing:
            fill_index(repository, notion)
    repository.store.optimize()
    warn_of_stale_notions(repository, notions)


def _notion_vectors(repository: Repository, vectors: Array) -> dict[str, Array]:
    existing = repository.store.vectors()
    embeddings = repository.geometry.normalise(vectors)
    return {
        notion.vector: notion.project(embeddings)
        for notion in StoredNotions(repository).all()
        if notion.vector and notion.vector in existing
    }
