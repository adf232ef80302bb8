"""Writing changes to the store. A kill leaves each batch of them undone, or done by the next writer."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext

import msgspec
import numpy as np
from more_itertools import chunked

from hvdb.arrays import Array
from hvdb.errors import StoreError
from hvdb.ingest.drafts import Change
from hvdb.ingest.read_files import Reading
from hvdb.notions.writing import delete_points, write_points
from hvdb.ports import Payload
from hvdb.schema.asset import Part, Region
from hvdb.schema.columns import same_values
from hvdb.schema.payload import from_payload, point_ids, to_payloads
from hvdb.storage.journal import Writes, journalled, unfinished_writes
from hvdb.storage.own import OwnRepository
from hvdb.storage.tags import filled_names

_PAGE = 256  # points

Content = tuple[str | None, float | None, Region | None, int, str | None]
Vectors = Mapping[Content, Array]


def content_of(part: Part) -> Content:
    """What decides a part's vector."""
    return part.hash, part.time, part.region, part.turn, part.vector_hash


def vectors_of(readings: Iterable[Reading]) -> Vectors:
    return {content_of(part): vector for each in readings for part, vector in zip(*each, strict=True)}


def is_change(change: Change) -> bool:
    before, after = change.before, change.after
    return before != after and not same_values(msgspec.to_builtins(before), msgspec.to_builtins(after))


def commit(repository: OwnRepository, changes: Iterable[Change], new_vectors: Vectors) -> None:
    """The caller holds the store since it read the assets. Vectors that are not new are read from it."""
    changes = list(filter(is_change, changes))
    if changes and (tag_names := filled_names(repository.store)):
        changes = [_without_stale_tags(change, tag_names) for change in changes]
    written = [change.after for change in changes if change.after]
    if any(len(asset.parts) > 1 for asset in written):
        repository.expect_parts()
    pages = list(_pages(repository, changes, new_vectors))
    is_safe_piecemeal = not written or all(map(_is_one_point, changes))
    with nullcontext() if is_safe_piecemeal else journalled(repository.store, pages):
        for page in pages:
            _write(repository, page)


def finish_stopped_commits(repository: OwnRepository) -> None:
    with repository.store.exclusive():
        for page in unfinished_writes(repository.store):
            _write(repository, page)


def _without_stale_tags(change: Change, tag_names: set[str]) -> Change:
    """An asset whose pictures are new loses its tags, so that the end of the ingest makes them again."""
    before, after = change.before, change.after
    if not after:
        return change
    if (
        before
        and len(before.parts) == len(after.parts)
        and all(map(_has_same_vector, before.parts, after.parts))
    ):
        return change
    columns = {name: value for name, value in after.columns.items() if name not in tag_names}
    return change._replace(after=msgspec.structs.replace(after, columns=columns))


def _is_one_point(change: Change) -> bool:
    """Whether it is one write, which no other asset depends on."""
    before, after = change.before, change.after
    if not after or len(after.parts) > 1:
        return False
    return not before or (before.key == after.key and len(point_ids(before)) == 1)


def _pages(repository: OwnRepository, changes: Sequence[Change], new_vectors: Vectors) -> Iterator[Writes]:
    """Deletions come last."""
    points: list[tuple[str, Payload, Part]] = []
    payloads: list[tuple[str, Payload]] = []
    for before, after, _ in changes:
        if not after:
            continue
        is_in_place = before and before.key == after.key and not before.missing_parts
        old_parts = dict(zip(point_ids(before), before.parts, strict=True)) if before and is_in_place else {}
        for id, payload, part in zip(point_ids(after), to_payloads(after), after.parts, strict=True):
            if id in old_parts and _has_same_vector(old_parts[id], part):
                payloads.append((id, payload))
            else:
                points.append((id, payload, part))
    old_ids = [id for change in changes if change.before for id in point_ids(change.before)]
    new_ids = {id for change in changes if change.after for id in point_ids(change.after)}

    lacking = {content_of(part) for _, _, part in points} - new_vectors.keys()
    vectors = ChainMap(dict(new_vectors), _stored_vectors(repository, old_ids, lacking))
    for page in chunked(points, _PAGE):
        rows = np.array([vectors[content_of(part)] for _, _, part in page], "<f4")
        yield Writes(points=tuple((id, payload) for id, payload, _ in page), vectors=rows.tobytes())
    for payload_page in chunked(payloads, _PAGE):
        yield Writes(payloads=tuple(payload_page))
    for ids in chunked((id for id in old_ids if id not in new_ids), 16 * _PAGE):
        yield Writes(deleted=tuple(ids))


def _has_same_vector(old: Part, new: Part) -> bool:
    """The same content gets a new sketch, and vector, when it has come to decode differently."""
    return content_of(old) == content_of(new) and old.sketch == new.sketch


def _stored_vectors(repository: OwnRepository, ids: list[str], wanted: set[Content]) -> dict[Content, Array]:
    vectors = {}
    for batch in repository.fetch(ids if wanted else (), payload=True):
        for payload, embedding in zip(batch.payloads, batch.embeddings, strict=True):
            if (content := content_of(from_payload(payload).part)) in wanted:
                vectors[content] = embedding
    if len(vectors) < len(wanted):
        raise StoreError("Another writer removed assets while this one was changing them. Run it again.")
    return vectors


def _write(repository: OwnRepository, page: Writes) -> None:
    if page.points:
        ids, payloads = zip(*page.points, strict=True)
        write_points(repository, ids, payloads, np.frombuffer(page.vectors, "<f4").reshape(len(ids), -1))
    if page.payloads:
        # When a journal is replayed, or on a server, another writer may have removed one since.
        existing = set(repository.store.retrieve([id for id, _ in page.payloads], payload=False).ids)
        changed = {id: payload for id, payload in page.payloads if id in existing}
        repository.store.set_payloads(list(changed), list(changed.values()))
    if page.deleted:
        delete_points(repository, page.deleted)
