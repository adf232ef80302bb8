"""Looking at stored assets without a query."""

from hvdb.arrays import Array
from hvdb.errors import InputError, NotFoundError
from hvdb.schema.hit import Hit
from hvdb.storage.base import Repository
from hvdb.where import Where, make_filter


def browse(
    repository: Repository, where: Where, limit: int, cursor: str | None, *, newest_first: bool
) -> tuple[list[Hit], str | None]:
    from hvdb.browse.newest import newest_page

    if limit < 1:
        raise InputError("A page holds at least one asset.")
    rows = make_filter(repository, where)
    return (
        newest_page(repository, rows, limit, cursor) if newest_first else repository.page(rows, limit, cursor)
    )


def part_vector(repository: Repository, key: str | int, part: int) -> Array:
    for batch in repository.fetch([repository.id_of_part(key, part)]):
        vector: Array = batch.embeddings[0]
        return vector
    raise NotFoundError(f"{key!r} has no vector.")


def part_thumbnail(repository: Repository, key: str | int, size: int, part: int) -> bytes:
    from hvdb.browse.originals import path_of
    from hvdb.storage.thumbnail_cache import cached_thumbnail

    hit = repository.get_part(key, part)
    return cached_thumbnail(repository, repository.ids_for(hit.id)[0], path_of(hit), size, hit)
