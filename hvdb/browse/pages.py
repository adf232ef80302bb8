"""Looking at stored assets without a query."""

from hvdb.arrays import Array
from hvdb.errors import InputError, NotFoundError
from hvdb.schema.hit import Hit
from hvdb.schema.payload import part_number, point_id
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


def find_part(repository: Repository, key: str | int, part: int) -> Hit:
    if not part:
        return repository.get(key)
    for hit in repository.parts_of(key):
        if part_number(hit.payload) == part:
            return hit
    raise NotFoundError(f"{key!r} has no part {part}.")


def part_vector(repository: Repository, key: str | int, part: int) -> Array:
    hit = find_part(repository, key, part)
    id = point_id(str(hit.id), part) if repository.is_sole_writer else hit.id
    for batch in repository.fetch([id]):
        vector: Array = batch.embeddings[0]
        return vector
    raise NotFoundError(f"{key!r} has no vector.")


def part_thumbnail(repository: Repository, key: str | int, size: int, part: int) -> bytes:
    from hvdb.browse.originals import path_of
    from hvdb.storage.thumbnail_cache import cached_thumbnail

    hit = find_part(repository, key, part)
    return cached_thumbnail(repository, repository.ids_for(hit.id)[0], path_of(hit), size, hit)
