"""Which notions a collection can take: only those made on its own model's embeddings."""

from dataclasses import replace

from hvdb.errors import ModelError
from hvdb.notions.notion import Notion
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel, clip_remedies


def require_spherical(repository: Repository) -> None:
    if not repository.geometry.has_directions:
        raise ModelError(
            "This collection's model is hyperbolic and has no text side: it is searched by its own distance, "
            "and takes no notions."
        )


def marked_with_model(repository: Repository, model: CollectionModel, notion: Notion) -> Notion:
    info = model.info(repository.record)
    return replace(notion, model=info.name, fingerprint=info.fingerprint) if info else notion


def require_compatible(repository: Repository, model: CollectionModel, notion: Notion) -> Notion:
    require_spherical(repository)
    info, width = model.info(repository.record), len(notion.matrix)
    is_other_model = info is not None and notion.fingerprint not in (None, info.fingerprint)
    if is_other_model or width != repository.record.dim:
        raise ModelError(
            f"The notion {notion.name!r} was made for {notion.model or 'other embeddings'} "
            f"({width} dimensions), and this collection holds "
            f"{info.name if info else 'others'} ({repository.record.dim}). Create it again from its prompts.",
            *clip_remedies(info, width),
        )
    return notion
