"""Turning jobs into points. Each thread hashes, decodes and embeds batches of its own."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import ImageError
from hvdb.ingest.moves import FACTS, REPLACES, Content, KnownContents
from hvdb.ingest.plan import Job
from hvdb.media import content_hash, decode
from hvdb.ports import Encoder, Payload
from hvdb.schema.payload import make_payload, merge_columns, own_fields, point_id, user_columns
from hvdb.schema.problems import Failure

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Result:
    outcome: str  # a counter of the report
    id: str
    payload: Payload
    vector: Array


@dataclass
class Reader:
    encoder: Encoder
    known: KnownContents | None  # None until the collection exists
    max_pixels: int

    def read(self, jobs: list[Job]) -> list[Result | Failure]:
        results: list[Result | Failure] = []
        hashed: list[tuple[Job, str]] = []
        for job in jobs:
            try:
                hashed.append((job, content_hash(job.file.path)))
            except ImageError as error:
                results.append(Failure(job.file.path, str(error)))
        contents = self.known.find({digest for _, digest in hashed}) if self.known else {}
        unreadable = self._embed(
            {digest: job.file.path for job, digest in hashed if digest not in contents}, contents
        )
        for job, digest in hashed:
            if digest in unreadable:
                results.append(Failure(job.file.path, unreadable[digest]))
            else:
                results += self._points(job, digest, contents[digest])
        return results

    def _embed(self, paths: dict[str, str], contents: dict[str, Content]) -> dict[str, str]:
        """Add the files to `contents`, and return the reasons for those that cannot be."""
        unreadable, pixels, facts = {}, [], {}
        for digest, path in paths.items():
            try:
                decoded = decode(path, self.encoder.side, self.max_pixels)
            except ImageError as error:
                unreadable[digest] = str(error)
                continue
            pixels.append(self.encoder.prepare(decoded.image))
            facts[digest] = {name: getattr(decoded, name) for name in FACTS}
        if pixels:
            for digest, vector in zip(facts, self.encoder.embed_images(np.stack(pixels)), strict=True):
                if np.isfinite(vector).all():
                    contents[digest] = Content(vector, facts[digest], [])
                else:
                    unreadable[digest] = "the model gave NaN for it"
        return unreadable

    def _points(self, job: Job, digest: str, content: Content) -> Iterator[Result]:
        if job.previous:
            yield _point(job, job.key, job.previous, digest, content)
        elif self.known and (departed := self.known.claim(content) if job.key == job.file.path else []):
            for previous in departed:
                own = own_fields(previous)
                yield _point(
                    job, job.key if own["key"] == own["path"] else own["key"], previous, digest, content
                )
        else:
            yield _point(job, job.key, None, digest, content)


def _point(job: Job, key: str, previous: Payload | None, digest: str, content: Content) -> Result:
    file, own, before = job.file, own_fields(previous or {}), user_columns(previous or {})
    columns = merge_columns(before, job.row)
    if not previous:
        outcome = "added"
    elif own.get("hash") == digest and own["path"] != file.path:
        outcome = "moved"
    else:
        outcome = (
            "unchanged" if (own["key"], own.get("hash"), before) == (key, digest, columns) else "updated"
        )
    facts = content.facts | {REPLACES: point_id(own["key"]) if previous and own["key"] != key else None}
    payload = make_payload(
        columns, key, file.path, root=file.root, hash=digest, size=file.size, mtime_ns=file.mtime_ns, **facts
    )
    return Result(outcome, point_id(key), payload, content.vector)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `Executor.map`, but reading only a little ahead."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
