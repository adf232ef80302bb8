"""Storing a notion, and keeping its projected vectors as a named vector.

A notion's vector keeps its name through every refit, so the old values have to go before the new come:

1. The new notion is stored with no vector. From here on, searches and writers leave the old one alone.
2. The old vector is dropped.
3. The notion is stored with its vector's name, and the vector is added. Writers now include it.
4. The other points are given theirs, and the notion is marked ready. Only then is the vector searched.

So a kill leaves the old notion or the new, and either can be searched.
"""

import re
from contextlib import suppress
from dataclasses import replace

import xxhash

from hvdb import progress
from hvdb.consent import Confirm, is_confirmed, refusal
from hvdb.errors import ConflictError, FormatError, HvdbError, Remedy, StoreError
from hvdb.filters import HasVector, Not
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions, check_name
from hvdb.schema.notion import IndexState
from hvdb.storage.base import Repository
from hvdb.storage.record import VECTOR_PREFIX
from hvdb.storage.tags import tag_columns


def vector_name(notion_name: str) -> str:
    """Only a plain name is used as it is: Qdrant's rules for these are strict, and Edge does not check."""
    is_plain = re.fullmatch(r"[a-z0-9_-]{1,64}", notion_name)
    return VECTOR_PREFIX + (notion_name if is_plain else xxhash.xxh3_64_hexdigest(notion_name.encode()))


def require_free_name(repository: Repository, name: str, *, overwrite: bool) -> None:
    """An early word, before the work of fitting. `install` has the last one."""
    check_name(name)
    existing = None if overwrite else StoredNotions(repository).find(name)
    if existing and existing.index != "creating":
        raise _name_in_use(name)


def install(repository: Repository, notion: Notion, *, index: bool, overwrite: bool) -> Notion:
    """Store a new notion. It is indexed if asked, but another application's points wait for `reindex`."""
    if index and overwrite and (same := _put_over_its_equal(repository, notion)):
        return _retagged(repository, same)
    index = index and repository.is_sole_writer
    if index and (reason := repository.store.why_no_new_vectors()):
        if not notion.manifold.has_directions:
            raise StoreError(f"A hyperbolic notion has to be indexed, but {reason}.")
        progress.log.warning(
            "%r is stored without an index, and will be slower to search: %s.", notion.name, reason
        )
        index = False
    notion = notion.unindexed()
    with repository.store.exclusive():
        overwrite = overwrite or _is_second_try(repository, notion)
        if index:
            notion = start_index(repository, notion, "creating", overwrite=overwrite)
        else:
            _put_without_vector(repository, notion, overwrite)
    return _retagged(repository, finish_index(repository, notion) if index else notion)


def require_indexable(repository: Repository, name: str, confirm: Confirm) -> None:
    if reason := repository.store.why_no_new_vectors():
        raise StoreError(f"{name!r} cannot be indexed: {reason}. It is searched without an index.")
    effect = lasting_effect(repository)
    if effect and not is_confirmed(confirm, effect):
        raise refusal(
            f"Nothing was changed, and {name!r} can be searched without an index. {effect}",
            "To go ahead, add {}.",
        )


def reindex(repository: Repository, notion: Notion) -> Notion:
    return _retagged(repository, finish_index(repository, start_index(repository, notion, "building")))


def replace_fit(repository: Repository, old: Notion, new: Notion) -> None:
    """Store another fit of a notion, indexed if the old one was. Whoever else changes it meanwhile wins."""
    notions = StoredNotions(repository)
    with repository.store.exclusive():
        if notions.find(old.name) is not old:
            return
        if old.index == "none" or (old.indexed and new.projects_like(old)):
            notions.put(replace(new, vector=old.vector, index=old.index))
            return
        started = start_index(repository, new, "building")
    with suppress(ConflictError):
        finish_index(repository, started)


def lasting_effect(repository: Repository) -> str | None:
    """What indexing a notion would change for the collection's own application, and nothing can undo."""
    if repository.record.vector or len(repository.store.vectors()) > 1:
        return None
    return (
        f"The vector of {repository.name!r} is unnamed, and an index adds a named one beside it. "
        'Qdrant then describes the collection\'s vectors as a map, with that one under "", '
        "and does so for good, even after `hvdb notion delete` or `hvdb detach`. "
        'While the index is there, a request for all of a point\'s vectors also gets {"": [...], ...}.'
    )


def delete_notion(repository: Repository, name: str) -> None:
    with repository.store.exclusive():
        StoredNotions(repository).remove(name)
        drop_unused_vectors(repository)
    for column in tag_columns(repository.store).values():
        if column.notion == name:
            progress.log.warning(
                "The column %r comes from %r, and is no longer kept filled.", column.name, name
            )


def start_index(
    repository: Repository, notion: Notion, state: IndexState, *, overwrite: bool = True
) -> Notion:
    """Steps 1 to 3."""
    with repository.store.exclusive():
        vector = notion.vector or _present_vector(repository, notion.name) or vector_name(notion.name)
        _put_without_vector(repository, replace(notion, vector=None, index=state), overwrite)
        spec = notion.manifold.vector_spec(notion.dim)
        if repository.store.vectors().get(vector, spec) != spec:  # the store could only empty the old one
            vector = f"{vector_name(notion.name)}.{spec.distance}{spec.dim}"
        notion = replace(notion, vector=vector, index=state)
        StoredNotions(repository).put(notion)
        repository.store.add_vector(vector, spec)
    return notion


def finish_index(repository: Repository, notion: Notion) -> Notion:
    """Step 4."""
    try:
        fill_index(repository, notion)
        fill_index(repository, notion)  # for what a server's other writers had under way
    except HvdbError:
        _require_current(repository, notion)
        raise
    repository.store.optimize()
    notions = StoredNotions(repository)
    with repository.store.exclusive():
        _require_current(repository, notion)
        ready = replace(notions.get(notion.name), index="ready")  # it may have been exported meanwhile
        notions.put(ready)
    return ready


def fill_index(repository: Repository, notion: Notion) -> None:
    """Give the vector to the points that lack it. Stops if the notion is replaced meanwhile."""
    assert notion.vector
    store, lacking = repository.store, [Not(HasVector(notion.vector))]
    total = store.count(lacking)
    if not total:
        return
    with progress.task(f"Indexing {notion.name}", total) as advance:
        for ids, _, embeddings in repository.stream(lacking):
            points = notion.project(embeddings)
            with store.exclusive():
                if not _is_current(repository, notion):
                    return
                store.fill_vectors(notion.vector, ids, points)
            advance(len(ids))


def unused_vectors(repository: Repository) -> list[str]:
    """Those that belong to no notion, apart from the bare names that a store has to keep."""
    store, names = repository.store, _unclaimed_vectors(repository)
    if store.keeps_vector_names():
        return [name for name in names if store.count([HasVector(name)])]
    return names


def drop_unused_vectors(repository: Repository) -> None:
    with repository.store.exclusive():
        for name in _unclaimed_vectors(repository):
            repository.store.drop_vector(name)


def _unclaimed_vectors(repository: Repository) -> list[str]:
    # Listed before the notions are read: a vector that is new by then belongs to a notion that is there.
    ours = {name for name in repository.store.vectors() if name.startswith(VECTOR_PREFIX)}
    return sorted(ours.difference(notion.vector for notion in StoredNotions(repository).all()))


def _put_without_vector(repository: Repository, notion: Notion, overwrite: bool) -> None:
    if not StoredNotions(repository).put(notion, replace=overwrite):
        raise _name_in_use(notion.name)
    drop_unused_vectors(repository)


def _present(repository: Repository, name: str) -> Notion | None:
    with suppress(FormatError):  # a damaged notion can be replaced
        return StoredNotions(repository).find(name)
    return None


def _present_vector(repository: Repository, name: str) -> str | None:
    """A notion that is replaced keeps its vector's name, which applications may have come to use."""
    present = _present(repository, name)
    return present.vector if present else None


def _put_over_its_equal(repository: Repository, notion: Notion) -> Notion | None:
    """If the stored notion of this name maps alike, its index serves the new one."""
    with repository.store.exclusive():
        present = _present(repository, notion.name)
        if not (present and present.indexed and present.projects_like(notion)):
            return None
        notion = replace(
            notion, vector=present.vector, index="ready", auto_refit=notion.auto_refit and present.auto_refit
        )
        StoredNotions(repository).put(notion)
    return notion


def _is_second_try(repository: Repository, notion: Notion) -> bool:
    """Whether the same notion's creation was cut short."""
    present = StoredNotions(repository).find(notion.name)
    return present is not None and present.index == "creating" and present.has_recipe_of(notion)


def _is_current(repository: Repository, notion: Notion) -> bool:
    present = StoredNotions(repository).find(notion.name)
    return present is not None and present.vector == notion.vector and present.projects_like(notion)


def _require_current(repository: Repository, notion: Notion) -> None:
    if not _is_current(repository, notion):
        drop_unused_vectors(repository)
        raise ConflictError(f"Someone else replaced or deleted {notion.name!r} while it was being indexed.")


def _retagged(repository: Repository, notion: Notion) -> Notion:
    from hvdb.notions.tag_columns import keep_filled  # a search starts sooner without it

    keep_filled(repository, of_notion=notion.name)
    return notion


def _name_in_use(name: str) -> ConflictError:
    return ConflictError(
        f"There is already a notion {name!r}.",
        Remedy("Choose another name, or add {}.", "--replace", "replace=True"),
    )
