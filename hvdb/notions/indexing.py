"""Storing a notion, and keeping its projected vectors as a named vector.

The notion is written before its vector is added, and marked ready only when every point has one. So a
concurrent ingest includes the vector, and a back-fill that was cut short is never searched.
"""

import os
from dataclasses import replace

from hvdb import progress
from hvdb.errors import ConflictError, HvdbError, StoreError
from hvdb.filters import HasVector, Not
from hvdb.notions.notion import IndexState, Notion
from hvdb.repository.backend import Backend
from hvdb.schema.record import Record, vector_spec

VECTOR_PREFIX = "hvdb_notion_"


def name_in_use(name: str) -> ConflictError:
    return ConflictError(f"There is already a notion {name!r}. Choose another name, or add --replace.")


def require_free_name(backend: Backend, name: str) -> None:
    """An early word, before the work of fitting. `install` has the last one."""
    existing = backend.shelf.find(name)
    if existing and existing.index != "creating":
        raise name_in_use(name)


def install(backend: Backend, record: Record, notion: Notion, *, index: bool, overwrite: bool) -> Notion:
    """Store a new notion, and index it if asked."""
    if index and (reason := backend.store.why_no_new_vectors()):
        if notion.curvature:
            raise StoreError(f"A hyperbolic notion has to be indexed, but {reason}.")
        progress.log.warning(
            "%r is stored without an index, and will be slower to search: %s.", notion.name, reason
        )
        index = False
    notion = _with_new_vector(notion, "creating") if index else notion.unindexed()
    with backend.store.exclusive():
        before = None if overwrite else backend.shelf.find(notion.name)
        is_second_try = (
            before is not None and before.index == "creating" and _recipe(before) == _recipe(notion)
        )
        if not backend.shelf.put(notion, replace=overwrite or is_second_try):
            raise name_in_use(notion.name)
    drop_unused_vectors(backend)
    return build_index(backend, record, notion) if index else notion


def reindex(backend: Backend, record: Record, notion: Notion) -> Notion:
    if reason := backend.store.why_no_new_vectors():
        raise StoreError(f"{notion.name!r} cannot be indexed: {reason}. It is searched without an index.")
    if not record.vector:
        progress.log.warning(
            "The collection's own vector is unnamed. "
            'Beside a named one, Qdrant returns it under the name "", '
            "and its application may have to write it so too. `hvdb notion delete` undoes this."
        )
    notion = _with_new_vector(notion, "building")
    backend.shelf.put(notion)
    drop_unused_vectors(backend)
    return build_index(backend, record, notion)


def build_index(backend: Backend, record: Record, notion: Notion) -> Notion:
    assert notion.vector
    store = backend.store
    store.add_vector(notion.vector, vector_spec(notion.dim, notion.curvature))
    try:
        fill_index(backend, record, notion)
        fill_index(backend, record, notion)  # for what a server's other writers had under way
    except HvdbError:
        _require_unchanged(backend, notion)
        raise
    store.optimize()
    with store.exclusive():
        _require_unchanged(backend, notion)
        backend.shelf.put(ready := replace(notion, index="ready"))
    return ready


def fill_index(backend: Backend, record: Record, notion: Notion) -> None:
    assert notion.vector
    lacking = [Not(HasVector(notion.vector))]
    if total := backend.store.count(lacking):
        with progress.task(f"Indexing {notion.name}", total) as advance:
            for ids, _, embeddings in backend.stream(record, lacking):
                backend.store.fill_vectors(notion.vector, ids, notion.project(embeddings))
                advance(len(ids))


def drop_unused_vectors(backend: Backend) -> None:
    # Listed before the notions are read: a vector that is new by then belongs to a notion that is there.
    ours = {name for name in backend.store.vectors() if name.startswith(VECTOR_PREFIX)}
    for name in ours - {notion.vector for notion in backend.shelf.all()}:
        backend.store.drop_vector(name)


def _with_new_vector(notion: Notion, state: IndexState) -> Notion:
    """Never the user's name: Qdrant's rules for these are strict, and Edge does not check them."""
    return replace(notion, vector=VECTOR_PREFIX + os.urandom(6).hex(), index=state)


def _recipe(notion: Notion) -> tuple[object, ...]:
    return notion.method, notion.prompts, notion.max_dim, notion.centred, notion.seed, notion.curvature


def _require_unchanged(backend: Backend, notion: Notion) -> None:
    current = backend.shelf.find(notion.name)
    if not current or current.vector != notion.vector:
        drop_unused_vectors(backend)
        raise ConflictError(f"Someone else replaced or deleted {notion.name!r} while it was being indexed.")
