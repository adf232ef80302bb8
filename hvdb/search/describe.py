"""What a notion makes of one query."""

from hvdb.notions.space import Space
from hvdb.repository.base import Repository
from hvdb.repository.model import CollectionModel
from hvdb.search.request import Query
from hvdb.search.resolve import Resolver


def nearest_prompts(
    repository: Repository, model: CollectionModel, space: Space, query: Query, count: int
) -> dict[str, list[tuple[str, float]]]:
    (resolved,) = Resolver(repository, model).resolve([query])
    return space.ranked_prompts(resolved.point_in(space), count)
