"""Tags as columns, which filters can use and each ingest keeps filled."""

from collections import Counter

import xxhash
from more_itertools import chunked
from msgspec.structs import replace

from hvdb.catalogue.cells import column_name
from hvdb.errors import ConflictError, InputError, NotFoundError, Remedy, suggest
from hvdb.filters import Between, Filter, Not
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions
from hvdb.notions.tags import Tagger
from hvdb.ports import Payload, PointId, Store
from hvdb.progress import log, task
from hvdb.schema.columns import merge_columns
from hvdb.schema.payload import OWN
from hvdb.storage.base import Repository
from hvdb.storage.columns import register_columns, unregister_columns
from hvdb.storage.points import parts_by_asset
from hvdb.storage.tags import TagColumn, tag_columns, write_tag_columns
from hvdb.where import make_filter


def store_tags(
    repository: Repository, notion: Notion, name: str, min_confidence: float, where: tuple[str, ...]
) -> dict[str | None, int]:
    """After a kill, running it again finishes the column, and so does the next ingest.

    A notion that is not stored yet will be, as later ingests need it.
    """
    Tagger(notion, min_confidence)  # for its checks, before anything is written
    make_filter(repository, where)
    column = TagColumn(column_name(name), notion.name, min_confidence, where=where)
    if not column.name or column.name == OWN or not set(column.name).isdisjoint("=!<>~,"):
        raise InputError(f"{name!r} cannot name a column that filters use. Leave out = ! < > ~ and commas.")
    with repository.store.exclusive():
        is_ours = column.name in tag_columns(repository.store)
        if not is_ours and (taken := {column.name, column.confidence_name} & repository.fields().keys()):
            raise ConflictError(
                f"There is already a column {min(taken)!r}, and hvdb never overwrites one.",
                Remedy("Choose another name with {}.", "--as", "column="),
            )
        if not StoredNotions(repository).find(notion.name):
            StoredNotions(repository).put(notion)
            log.info("The notion %r is now stored, to keep the column filled.", notion.name)
        _put(repository.store, column)
    counts = _fill_all(repository, column, notion)
    return dict(sorted(counts.items(), key=lambda pair: (pair[0] is None, -pair[1], pair[0])))


def keep_filled(repository: Repository, of_notion: str | None = None) -> None:
    """Tag the assets that lack a tag, and all of them if the notion has changed since."""
    for column in tag_columns(repository.store).values():
        if of_notion not in (None, column.notion):
            continue
        notion = StoredNotions(repository).find(column.notion)
        if not (notion and notion.prompts):
            log.warning(
                "The column %r is not kept filled, as its notion %r is gone.", column.name, column.notion
            )
            continue
        try:
            if column.filled_by != _hash_of(notion):
                log.info("Tagging %r again, as its notion %r has changed.", column.name, column.notion)
                _fill_all(repository, column, notion)
            else:
                _fill(repository, column, notion, [Not(_is_looked_at(column))])
        except NotFoundError as error:  # a column of its filter is gone
            log.warning("The column %r is not kept filled: %s", column.name, error.cause)


def remove_tags(repository: Repository, name: str) -> None:
    """The column stays hvdb's until the last step, so a removal that was killed can be run again."""
    store, known = repository.store, tag_columns(repository.store)
    if not (column := known.get(column_name(name))):
        raise NotFoundError(f"hvdb has filled no column {name!r} with tags.{suggest(name, known)}")
    names = {column.name, column.confidence_name}
    for points in store.scroll(payload=False):
        _update(store, {id: dict.fromkeys(names) for id in points.ids})
    with store.exclusive():
        unregister_columns(store, names)
        write_tag_columns(store, (each for each in tag_columns(store).values() if each.name != column.name))


def _fill_all(repository: Repository, column: TagColumn, notion: Notion) -> Counter[str | None]:
    forms = {column.name: "single", column.confidence_name: "single"}
    register_columns(repository.store, {column.name: "text", column.confidence_name: "float"}, forms)
    counts = _fill(repository, column, notion, [])
    with repository.store.exclusive():
        if tag_columns(repository.store).get(column.name) == column:
            _put(repository.store, replace(column, filled_by=_hash_of(notion)))
    return counts


def _fill(repository: Repository, column: TagColumn, notion: Notion, where: Filter) -> Counter[str | None]:
    tagger, counts = Tagger(notion, column.min_confidence), Counter[str | None]()
    wanted = make_filter(repository, column.where)
    for condition in wanted:  # an asset may have passed before its row changed
        for points in repository.store.scroll([_is_looked_at(column), Not(condition)], payload=False):
            _update(
                repository.store, {id: {column.name: None, column.confidence_name: None} for id in points.ids}
            )
    where = [*where, *wanted]
    with task(f"Tagging {column.name}", repository.count_assets(where)) as advance:
        for assets in chunked(parts_by_asset(repository, where, embeddings=True), 512):
            tags = list(tagger.tags(repository, assets))
            cells = {
                part.id: {column.name: tag.tag, column.confidence_name: tag.confidence}
                for parts, tag in zip(assets, tags, strict=True)
                for part in parts
            }
            _update(repository.store, cells)
            counts.update(tag.tag for tag in tags)
            advance(len(assets))
    return counts


def _is_looked_at(column: TagColumn) -> Between:
    return Between((column.confidence_name,), gte=0)


def _update(store: Store, cells: dict[PointId, Payload]) -> None:
    """A payload is replaced whole, so it is read again while other writers are kept out."""
    with store.exclusive():
        points = store.retrieve(list(cells))
        changed = {
            id: merged
            for id, payload in zip(points.ids, points.payloads, strict=True)
            if (merged := merge_columns(payload, cells[id])) != payload
        }
        if changed:
            store.set_payloads(list(changed), list(changed.values()))


def _put(store: Store, column: TagColumn) -> None:
    write_tag_columns(store, (tag_columns(store) | {column.name: column}).values())


def _hash_of(notion: Notion) -> str:
    return xxhash.xxh3_64_hexdigest(notion.as_in_a_file().to_bytes())
