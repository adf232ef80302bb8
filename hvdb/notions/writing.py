"""Writing and deleting points, with all that follows from them: notions' vectors, tags and thumbnails."""

from collections.abc import Sequence
from contextlib import suppress

from hvdb.arrays import Array
from hvdb.errors import ConflictError, StoreError
from hvdb.notions.indexing import fill_index, finish_index, replace_fit
from hvdb.notions.notion import Notion
from hvdb.notions.staleness import refit_stale_notions
from hvdb.notions.stored import StoredNotions
from hvdb.notions.tag_columns import keep_filled
from hvdb.ports import Payload, PointId, Points
from hvdb.storage.base import Repository
from hvdb.storage.own import OwnRepository
from hvdb.storage.thumbnail_cache import forget_thumbnails


def write_points(
    repository: Repository, ids: Sequence[PointId], payloads: Sequence[Payload], vectors: Array
) -> None:
    """An upsert replaces the whole point, so it has to carry every notion's vector.

    A server has no lock, so the points are written again if a notion changed meanwhile.
    """
    forget_thumbnails(repository, ids)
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


def delete_points(repository: Repository, ids: Sequence[PointId]) -> None:
    forget_thumbnails(repository, ids)
    repository.store.delete(ids)


def finish_writing(repository: OwnRepository) -> None:
    """Bring the notions, their vectors, the tags, the words and the search graph up to date."""
    refit_stale_notions(repository)
    existing = repository.store.vectors()
    for notion in StoredNotions(repository).all():
        if notion.index == "building":  # a refit was stopped, or is still at work
            _finish_refit(repository, notion, has_vector=notion.vector in existing)
        elif notion.vector in existing:
            fill_index(repository, notion)
    keep_filled(repository)
    repository.list_words()
    repository.store.optimize()


def _finish_refit(repository: Repository, notion: Notion, *, has_vector: bool) -> None:
    if has_vector:
        with suppress(ConflictError):
            finish_index(repository, notion)
    else:
        replace_fit(repository, notion, notion)


def _notion_vectors(repository: Repository, vectors: Array) -> dict[str, Array]:
    existing = repository.store.vectors()
    embeddings = repository.geometry.normalise(vectors)
    return {
        notion.vector: notion.project(embeddings)
        for notion in StoredNotions(repository).all()
        if notion.vector and notion.vector in existing
    }
