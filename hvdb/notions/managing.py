"""The life of a stored notion: created, imported, refitted."""

from hvdb.arrays import Array
from hvdb.files import StrPath
from hvdb.notions.compatibility import require_compatible
from hvdb.notions.creating import PromptSource, from_prompts, refitted
from hvdb.notions.fitting import Recipe
from hvdb.notions.indexing import install, reindex, require_free_name
from hvdb.notions.notion import Notion
from hvdb.notions.review import review
from hvdb.notions.stored import StoredNotions
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel


def create_notion(
    repository: Repository,
    model: CollectionModel,
    name: str,
    prompts: PromptSource,
    recipe: Recipe,
    embeddings: Array | None,
    *,
    index: bool,
    overwrite: bool,
) -> Notion:
    require_free_name(repository, name, overwrite=overwrite)
    notion = from_prompts(repository, model, name, prompts, recipe, embeddings)
    if warning := review(repository, notion).warning:
        log.warning("%s", warning)
    return install(repository, notion, index=index, overwrite=overwrite)


def import_notion(
    repository: Repository,
    model: CollectionModel,
    path: StrPath,
    name: str | None,
    *,
    index: bool,
    overwrite: bool,
) -> Notion:
    notion = Notion.load(path).renamed(name)
    require_free_name(repository, notion.name, overwrite=overwrite)
    return install(
        repository, require_compatible(repository, model, notion), index=index, overwrite=overwrite
    )


def refit_notion(repository: Repository, model: CollectionModel, name: str) -> Notion:
    return reindex(repository, refitted(repository, model, StoredNotions(repository).get(name)))
