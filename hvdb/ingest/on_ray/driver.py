"""Handing a plan to Ray Data, and taking the readings back."""

import logging
import math
import pickle
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

import numpy as np
from more_itertools import chunked, peekable
from msgspec.structs import replace

import hvdb
from hvdb import progress
from hvdb.arrays import Array
from hvdb.errors import ModelError
from hvdb.ingest.embed import Reader, Reading, look_the_same, with_pictures
from hvdb.ingest.embedding import Batches, Results, files_in, trial_images
from hvdb.ingest.on_ray.cluster import Crew, connected, crew_for
from hvdb.ingest.plan import Job, Plan
from hvdb.ports import Device, PrecisionChoice, Store
from hvdb.schema.payload import HASH, lookup
from hvdb.schema.problems import Failure
from hvdb.sources.volumes import SourceFile

if TYPE_CHECKING:
    from hvdb.ingest.on_ray.worker import Answer, Orders

_MOST_JOBS_OF_A_TASK = 64
_TASKS_OF_A_CORE = 8  # at least, so that the cores finish together


class OnRay:
    """Implements `Embedding`.

    Args:
        address: Ray's.
        reader: The driver's own, which knows the stored pictures. Its model is seldom run.
        device: The workers'.
        precision: The workers'.
        store: None if the collection is yet to be made.
        urls: The remote sources, which the workers may fetch from.
    """

    def __init__(
        self,
        address: str,
        reader: Reader,
        device: Device,
        precision: PrecisionChoice,
        store: Store | None,
        urls: Sequence[str],
    ) -> None:
        self.reader = reader
        self._address, self._store, self._urls = address, store, urls
        self._device, self._precision = device, precision

    @contextmanager
    def running(self, plan: Plan) -> Iterator[Batches]:
        with ExitStack() as stack:
            with progress.task("Starting Ray"):
                orders = self._orders(plan, is_local=stack.enter_context(connected(self._address)))
            progress.log.info("Embedding on Ray: %s.", orders.crew)
            answers = peekable(stack.enter_context(closing(_answers(plan, orders))))
            with progress.task("Starting the workers"):
                answers.peek()
            yield map(self._received, answers)

    def _received(self, answer: "Answer") -> tuple[list[Job], Results]:
        for warning in answer.warnings:
            progress.log.warning("%s", warning)
        if answer.error:
            raise answer.error
        files = {file.path: file for file in files_in(answer.jobs)}
        return answer.jobs, {
            path: self._completed(files[path], each) for path, each in answer.results.items()
        }

    def _orders(self, plan: Plan, *, is_local: bool) -> "Orders":
        import ray

        from hvdb.ingest.on_ray.shipping import Parcel
        from hvdb.ingest.on_ray.worker import Orders

        reader = self.reader
        crew = crew_for(
            [node["Resources"] for node in ray.nodes() if node["Alive"]], self._device, self._precision
        )
        trial = (
            []
            if self._precision == "fp32"
            else list(trial_images(plan, reader.encoder.side, reader.max_pixels))
        )
        return Orders(
            hvdb.__version__,
            Parcel.of(reader.encoder, stays_here=is_local),
            crew,
            self._device if crew.gpus else "cpu",
            self._precision,
            reader.max_pixels,
            list(self._urls),
            ray.put(trial),
            ray.put(_stored_hashes(None if reader.reread else self._store)),
        )

    def _completed(self, file: SourceFile, result: Reading | Failure) -> Reading | Failure:
        """As if the file had been read here: with this machine's stamps, and the vectors that are stored."""
        if isinstance(result, Failure):
            return result
        stamps = {"mtime_ns": file.mtime_ns, "inode": str(file.inode), "ctime_ns": file.ctime_ns}
        kind = sys.intern(result.parts[0].kind)  # a payload omits a default only if it is that very object
        reading = Reading(tuple(replace(part, kind=kind, **stamps) for part in result.parts), result.vectors)
        was_embedded = reading.vectors[0].size > 0
        if was_embedded and not self.reader.reread:
            return reading
        known = self.reader.find_known(str(reading.parts[0].hash))
        if known and (not was_embedded or look_the_same(known, reading.parts)):
            return with_pictures(reading, known)
        return reading if was_embedded else self.reader.read([file])[file.path]


def _stored_hashes(store: Store | None) -> Array:
    """With these, a worker spares the model a file that was only moved or copied."""
    blocks = [np.empty(0, "S32")]
    for points in store.scroll(batch=2048) if store else ():
        blocks.append(np.array([lookup(payload, HASH) or "" for payload in points.payloads], "S32"))
    return np.unique(np.concatenate(blocks))


def _answers(plan: Plan, orders: "Orders") -> "Generator[Answer, None, None]":
    import ray.data

    from hvdb.ingest.on_ray.worker import COLUMN, Worker, jobs_to_message

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # what ends the work is raised
    crew = orders.crew
    tasks = [{COLUMN: jobs_to_message(jobs)} for jobs in chunked(plan, _jobs_of_a_task(plan, crew))]
    dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    dataset.context.max_consecutive_actor_init_deaths = 3
    answers = dataset.map_batches(
        Worker,
        fn_constructor_args=[orders],
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(
            min_size=1,
            initial_size=min(crew.workers, len(tasks)),
            max_size=crew.workers,
            max_concurrent_calls_per_actor=crew.cores,
            enable_true_multi_threading=True,
        ),
        num_cpus=crew.cores,
        num_gpus=crew.gpus,
    )
    try:
        for batch in answers.iter_batches(batch_size=None):
            yield from map(pickle.loads, batch[COLUMN])
    except ray.exceptions.RayError as error:
        raise ModelError(
            f"Ray's workers failed: {_gist(error)}. Each machine needs hvdb[ray] in this version. "
            "What was stored is kept, and the same command goes on from there."
        ) from error


def _jobs_of_a_task(plan: Plan, crew: Crew) -> int:
    return min(_MOST_JOBS_OF_A_TASK, math.ceil(len(plan) / (_TASKS_OF_A_CORE * crew.workers * crew.cores)))


def _gist(error: Exception) -> str:
    """Ray quotes a worker's traceback, whose last line says most."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    causes = [line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)]
    return (causes[-1] if causes else lines[0])[:300].rstrip(".")
