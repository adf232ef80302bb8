"""Ingesting files: scan, compare, embed what is new, prune."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import xxhash
from PIL import Image

from hvdb import progress
from hvdb.arrays import batched
from hvdb.errors import ImageError, InputError
from hvdb.files import StrPath, require_file
from hvdb.ingest.moves import KnownContents
from hvdb.ingest.plan import Entry, Job, Plan, compare, new_plan
from hvdb.ingest.prune import Confirm, Pruning, under
from hvdb.ingest.reading import Reader, Result, in_parallel, usable_cores
from hvdb.ingest.report import IngestReport
from hvdb.ingest.writing import finish_writing, write_points
from hvdb.media import MAX_PIXELS, decode
from hvdb.ports import Layout, PrecisionChoice
from hvdb.repository.backend import Backend
from hvdb.repository.columns import register_columns, stored_kinds
from hvdb.schema.problems import Failure
from hvdb.schema.record import Record
from hvdb.sources.folders import Scan
from hvdb.tables.catalogue import Catalog, Metadata

_WRITE_POINTS = 256
_WRITE_SECONDS = 1.0
_TRIAL_IMAGES = 24


@dataclass(frozen=True)
class IngestOptions:
    metadata: Metadata | None = None
    exclude: Sequence[str] = ()
    prune: bool = False
    confirm: Confirm = False
    shard: tuple[int, int] = (1, 1)
    precision: PrecisionChoice | None = None
    max_pixels: int = MAX_PIXELS
    layout: Layout = field(default_factory=Layout)

    def __post_init__(self) -> None:
        if not 1 <= self.shard[0] <= self.shard[1]:
            raise InputError("A shard is I/N with 1 ≤ I ≤ N, such as 2/8.")

    def in_share(self, path: str) -> bool:
        number, count = self.shard
        return (
            count == 1
            or xxhash.xxh3_64_intdigest(path.encode(errors="surrogateescape")) % count == number - 1
        )


class PhotoIngest:
    def __init__(self, backend: Backend, paths: Iterable[StrPath], options: IngestOptions) -> None:
        self._backend, self._store, self._options = backend, backend.store, options
        self._scan = Scan(paths, options.exclude)
        self._report = IngestReport()
        self._record = backend.own_record("add, change or prune any")
        self._catalog = options.metadata and Catalog(
            options.metadata, stored_kinds(self._store), needs_paths=True
        )

    def run(self) -> IngestReport:
        backend, options = self._backend, self._options
        if self._record:
            if backend.model or not self._record.model:
                backend.encoder(self._record)  # refuse another model even if there is nothing to embed
            self._open_collection(self._record)
        can_prune = options.prune and self._record is not None
        for root in self._scan.roots:
            if not (can_prune and self._store.count(under(root))):
                require_file(root)
        pruning = (
            Pruning(self._store, self._scan.roots, options.in_share, options.confirm) if can_prune else None
        )
        with new_plan() as plan:
            self._make_plan(plan)
            if plan:
                self._embed(plan)
        if pruning:
            self._report.removed = pruning.run()
        if self._record:
            finish_writing(backend, self._record)
        return self._report

    def _open_collection(self, record: Record) -> Record:
        self._record = self._backend.create(record, self._options.layout)
        if self._catalog:
            register_columns(self._store, self._catalog.kinds)
        return self._record

    def _entries(self) -> Iterator[Entry]:
        if not self._catalog:
            yield from (Entry(file.path, file, {}) for file in self._scan)
            return
        files = list(self._scan)
        rows = self._catalog.match(files, self._scan.failures)
        if unlisted := [file.path for file in files if file.path not in rows]:
            progress.log.warning(
                "%d images have no row in %s, such as %s.", len(unlisted), self._catalog.file, unlisted[0]
            )
        for file in files:
            entries = [Entry(row.id or file.path, file, row.columns) for row in rows.get(file.path, ())]
            yield from entries or [Entry(file.path, file, {})]

    def _make_plan(self, plan: Plan) -> None:
        own_share = (entry for entry in self._entries() if self._options.in_share(entry.file.path))
        with progress.task("Looking for changes") as advance:
            for entries in batched(own_share, 1024):
                if self._record:
                    compare(self._store, entries, plan, self._report)
                else:
                    for entry in entries:
                        plan.add(Job(*entry, None))
                advance(len(entries))
        for failure in self._scan.failures:
            if failure.path not in self._scan.roots or not self._options.prune:
                self._report.fail(failure)

    def _embed(self, plan: Plan) -> None:
        precision = self._options.precision or (self._record.precision if self._record else "auto")
        encoder = self._backend.models.bulk_encoder(
            self._record, precision, lambda side: islice(self._trial_images(plan, side), _TRIAL_IMAGES)
        )
        new_record = Record(
            encoder.info.dim, encoder.info, precision="fp32" if precision == "fp32" else "auto"
        )
        reader = Reader(
            encoder,
            KnownContents(self._store, self._record.vector) if self._record else None,
            self._options.max_pixels,
        )
        threads = usable_cores()
        batches = batched(plan, min(encoder.batch_size, math.ceil(len(plan) / threads)))
        waiting: list[Result] = []

        def write() -> None:
            record = self._record or self._open_collection(new_record)
            reader.known = reader.known or KnownContents(self._store, record.vector)
            ids, payloads, vectors = zip(
                *((each.id, each.payload, each.vector) for each in waiting), strict=True
            )
            write_points(self._backend, record, ids, payloads, np.stack(vectors))
            waiting.clear()

        written_at = time.monotonic()
        with progress.task("Embedding", len(plan)) as advance:
            for results in in_parallel(reader.read, batches, threads):
                for result in results:
                    if isinstance(result, Failure):
                        self._report.fail(result)
                    else:
                        self._report.count(result.outcome)
                        waiting.append(result)
                advance(len(results))
                if len(waiting) >= _WRITE_POINTS or (
                    waiting and time.monotonic() - written_at > _WRITE_SECONDS
                ):
                    write()
                    written_at = time.monotonic()
            if waiting:
                write()

    def _trial_images(self, plan: Plan, side: int) -> Iterator[Image.Image]:
        for job in islice(plan, 0, None, max(1, len(plan) // _TRIAL_IMAGES)):
            with suppress(ImageError):  # reported when its turn comes
                yield decode(job.file.path, side, self._options.max_pixels).image
