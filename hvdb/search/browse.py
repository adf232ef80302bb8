"""Looking at stored assets without a query."""

from hvdb.errors import ImageError, InputError, NotFoundError
from hvdb.repository.base import Repository
from hvdb.repository.where import Where, make_filter
from hvdb.schema.hit import Hit


def browse(
    repository: Repository, where: Where, limit: int, cursor: str | None
) -> tuple[list[Hit], str | None]:
    if limit < 1:
        raise InputError("A page holds at least one point.")
    return repository.page(make_filter(repository, where), limit, cursor)


def part_thumbnail(repository: Repository, key: str | int, size: int, part: int) -> bytes:
    from hvdb.media.thumbnails import thumbnail

    parts = repository.parts_of(key) if part else [repository.get(key)]
    if not 0 <= part < len(parts):
        raise NotFoundError(f"{key!r} has no part {part}.")
    if not (path := parts[part].path):
        raise ImageError(f"The point {key!r} has no image file.")
    return thumbnail(path, size, parts[part].time)
