"""Running the embed step for a whole plan. Here threads do it, and in `on_ray` a cluster does."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice
from typing import Protocol

from more_itertools import chunked
from PIL.Image import Image

from hvdb.errors import ImageError
from hvdb.ingest.embed import Reader, Reading
from hvdb.ingest.plan import Job, Plan
from hvdb.media import decode
from hvdb.parallel import in_parallel, usable_cores
from hvdb.schema.problems import Failure
from hvdb.sources.remote.downloads import Downloads
from hvdb.sources.volumes import SourceFile

Results = dict[str, Reading | Failure]  # by path
Batches = Iterator[tuple[list[Job], Results]]

_TRIAL_IMAGES = 24
_JOBS_AHEAD = 32


class Embedding(Protocol):
    @property
    def reader(self) -> Reader:
        """For a few more files, in this process."""

    def running(self, plan: Plan) -> AbstractContextManager[Batches]:
        """Each of the plan's jobs once, in batches, with what its files gave."""


class OnThreads:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    @contextmanager
    def running(self, plan: Plan) -> Iterator[Batches]:
        threads = usable_cores()
        batch_size = min(self.reader.encoder.batch_size, math.ceil(len(plan) / threads))
        with Downloads() as downloads:

            def read(jobs: list[Job]) -> tuple[list[Job], Results]:
                return jobs, self.reader.read(files_in(jobs), downloads)

            batches = chunked(_fetched_ahead(plan, downloads), batch_size)
            with closing(in_parallel(read, batches, threads)) as results:
                yield results


def files_in(jobs: Iterable[Job]) -> Iterator[SourceFile]:
    return (file for job in jobs for file in job.files)


def trial_images(plan: Plan, side: int, max_pixels: int) -> Iterator[Image]:
    """A few pictures from all over the plan, on which to check a lossy precision."""
    step = max(1, plan.file_count // _TRIAL_IMAGES)
    for file in islice(files_in(plan), 0, step * _TRIAL_IMAGES, step):
        with suppress(ImageError):  # reported when its turn comes
            yield decode(file.path, side, max_pixels).image


def _fetched_ahead(jobs: Iterable[Job], downloads: Downloads) -> Iterator[Job]:
    started: deque[Job] = deque()
    for job in jobs:
        downloads.start(job.files)
        started.append(job)
        if len(started) > _JOBS_AHEAD:
            yield started.popleft()
    yield from started
