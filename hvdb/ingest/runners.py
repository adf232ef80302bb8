"""Reading a whole plan: on this machine's threads, or with a plugin that runs it elsewhere."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from importlib.metadata import entry_points
from itertools import islice
from typing import NamedTuple, Protocol

from more_itertools import chunked
from PIL.Image import Image

from hvdb import progress
from hvdb.errors import ImageError, InputError
from hvdb.ingest.destination import Destination
from hvdb.ingest.disk import files_of
from hvdb.ingest.known import Known, stored_pictures
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.plan import Job, Plan
from hvdb.ingest.read_files import Reader, Reading
from hvdb.ingest.report import Tally
from hvdb.media import decode
from hvdb.parallel import in_parallel, usable_cores
from hvdb.ports import Device, Encoder, ModelInfo, PrecisionChoice, Store
from hvdb.schema.asset import Part
from hvdb.schema.problems import Failure
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.remote.downloads import Downloads
from hvdb.sources.volumes import SourceFile
from hvdb.storage.model import CollectionModel

Results = dict[str, Reading | Failure]  # by path
Batches = Iterator[tuple[list[Job], Results]]

_TRIAL_IMAGES = 24
_JOBS_AHEAD = 32
_JOBS_WITHOUT_FILES = 256  # in a batch


class Runner(Protocol):
    """Reads a plan elsewhere. A plugin registers its class in the entry point group `hvdb.runners`.

    The class is called with an address, the workers' device and precision, and the URLs that they may fetch.
    It raises InputError at once if it cannot work.
    """

    def running(self, plan: Plan, reader: Reader, store: Store | None) -> AbstractContextManager[Batches]:
        """Each of the plan's jobs once, in batches, with what `reader` would have made of its files.

        The store is None if the collection is yet to be made.
        """


class DoneJob(NamedTuple):
    job: Job
    readings: dict[str, Reading]  # of the files that could be read


class PlanReader:
    """The read stage. It refuses a wrong model or device at once, but loads a model only to read files."""

    def __init__(
        self, destination: Destination, model: CollectionModel, options: IngestOptions, tally: Tally
    ) -> None:
        self._destination, self._model, self._options, self._tally = destination, model, options, tally
        record = destination.record
        self._precision: PrecisionChoice = options.precision or (record.precision if record else "auto")
        self._reader: Reader | None = None
        self._runner: Runner | None = None
        if options.ray is not None:
            self._runner = _ray_runner()(options.ray, model.device, self._precision, destination.urls)
            self._model = CollectionModel(destination.name, model.chosen, "cpu")  # the GPUs are the workers'
        if record and (model.chosen or not record.model or self._model.device == "cuda"):
            self._model.encoder(record)

    def read(self, plan: Plan) -> Generator[list[DoneJob], None, None]:
        """The jobs that have something to store, in batches. The tally gets the files that fail."""
        if not plan.file_count:  # new columns need no model
            yield from chunked((DoneJob(job, {}) for job in plan), _JOBS_WITHOUT_FILES)
            return
        with self._running(plan) as batches, progress.task("Embedding", plan.file_count) as advance:
            for jobs, results in batches:
                readings = self._successful(results)
                done = (_done(job, readings) for job in jobs)
                exists = self._destination.repository is not None
                yield [each for each in done if each.readings or (each.job.listing and exists)]
                advance(sum(len(job.files) for job in jobs))

    def read_again(self, parts: list[Part]) -> DoneJob:
        """A few stored files, in this process. They need not lie under this ingest's paths."""
        assert self._reader
        files = files_of(parts, FileSystems())
        return DoneJob(Job(tuple(files), None), self._successful(self._reader.read(files)))

    def model_info(self) -> ModelInfo:
        """Known once a file has been read."""
        assert self._reader
        return self._reader.encoder.info

    def _running(self, plan: Plan) -> AbstractContextManager[Batches]:
        options, repository = self._options, self._destination.repository
        if not self._reader:
            self._reader = Reader(self._encoder(plan), self._find_known, options.max_pixels, options.reread)
        if self._runner:
            return self._runner.running(plan, self._reader, repository.store if repository else None)
        return _on_threads(plan, self._reader)

    def _encoder(self, plan: Plan) -> Encoder:
        record, max_pixels = self._destination.record, self._options.max_pixels
        if self._runner:  # its workers do the bulk
            return self._model.encoder(record)
        return self._model.bulk_encoder(
            record, self._precision, lambda side: trial_images(plan, side, max_pixels)
        )

    def _find_known(self, hash: str, turn: int) -> Known | None:
        repository = self._destination.repository
        return stored_pictures(repository, hash, turn) if repository else None

    def _successful(self, results: Results) -> dict[str, Reading]:
        for result in results.values():
            if isinstance(result, Failure):
                self._tally.fail(result)
        return {path: result for path, result in results.items() if isinstance(result, Reading)}


def files_in(jobs: Iterable[Job]) -> Iterator[SourceFile]:
    return (file for job in jobs for file in job.files)


def trial_images(plan: Plan, side: int, max_pixels: int) -> Iterator[Image]:
    """A few pictures from all over the plan, on which to check a lossy precision."""
    step = max(1, plan.file_count // _TRIAL_IMAGES)
    for file in islice(files_in(plan), 0, step * _TRIAL_IMAGES, step):
        with suppress(ImageError):  # reported when its turn comes
            yield decode(file.path, side, max_pixels).image


def _done(job: Job, readings: dict[str, Reading]) -> DoneJob:
    return DoneJob(job, {file.path: readings[file.path] for file in job.files if file.path in readings})


def _ray_runner() -> Callable[[str, Device, PrecisionChoice, Sequence[str]], Runner]:
    for plugin in entry_points(group="hvdb.runners", name="ray"):
        runner: Callable[..., Runner] = plugin.load()
        return runner
    raise InputError("hvdb's plugin for Ray is not installed. Install it with: pip install 'hvdb[ray]'")


@contextmanager
def _on_threads(plan: Plan, reader: Reader) -> Iterator[Batches]:
    threads = usable_cores()
    batch_size = min(reader.encoder.batch_size, math.ceil(len(plan) / threads))
    with Downloads() as downloads:

        def read(jobs: list[Job]) -> tuple[list[Job], Results]:
            return jobs, reader.read(files_in(jobs), downloads)

        batches = chunked(_fetched_ahead(plan, downloads), batch_size)
        with closing(in_parallel(read, batches, threads)) as results:
            yield results


def _fetched_ahead(jobs: Iterable[Job], downloads: Downloads) -> Iterator[Job]:
    started: deque[Job] = deque()
    for job in jobs:
        downloads.start(job.files)
        started.append(job)
        if len(started) > _JOBS_AHEAD:
            yield started.popleft()
    yield from started
