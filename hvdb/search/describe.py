"""What a notion makes of one query."""

from hvdb.notions.space import Space
from hvdb.search.request import Query
from hvdb.search.resolve import Resolver
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel


def nearest_prompts(
    repository: Repository, model: CollectionModel, space: Space, query: Query, count: int
) -> dict[str, list[tuple[str, float]]]:
    (resolved,) = Resolver(repository, model).resolve([query])
    return space.ranked_prompts(resolved.point_in(space), count)
