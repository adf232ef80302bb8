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
from hvdb.ingest.plan import Job, Plan
from hvdb.ingest.read_files import Reader, Reading, reading_of
from hvdb.ingest.runners import Batches, Results, files_in, trial_images
from hvdb.ports import Device, PrecisionChoice, Store
from hvdb.schema.asset import READER_VERSION
from hvdb.schema.payload import HASH, OWN, lookup
from hvdb.schema.problems import Failure
from hvdb.sources.volumes import SourceFile
from hvdb_ray.cluster import Crew, connected, crew_for, require_usable

if TYPE_CHECKING:
    from hvdb_ray.worker import Orders, Reply

_MOST_JOBS_OF_A_TASK = 64
_TASKS_OF_A_CORE = 8  # at least, so that the cores finish together


class OnRay:
    """Implements `Runner`. The reader that it is given knows the stored pictures, and seldom runs its model.

    Args:
        address: Ray's.
        device: The workers'.
        precision: The workers'.
        urls: The remote sources, which the workers may fetch from.
    """

    def __init__(self, address: str, device: Device, precision: PrecisionChoice, urls: Sequence[str]) -> None:
        require_usable(address)
        self._address, self._device, self._precision, self._urls = address, device, precision, urls

    @contextmanager
    def running(self, plan: Plan, reader: Reader, store: Store | None) -> Iterator[Batches]:
        with ExitStack() as stack:
            with progress.task("Starting Ray"):
                is_local = stack.enter_context(connected(self._address))
                orders = self._orders(plan, reader, store, is_local=is_local)
            progress.log.info("Embedding on Ray: %s.", orders.crew)
            replies = peekable(stack.enter_context(closing(_replies(plan, orders))))
            with progress.task("Starting the workers"):
                replies.peek()
            yield (_received(reply, reader) for reply in replies)

    def _orders(self, plan: Plan, reader: Reader, store: Store | None, *, is_local: bool) -> "Orders":
        import ray

        from hvdb_ray.shipping import Parcel
        from hvdb_ray.worker import Orders

        machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        crew = crew_for(machines, self._device, self._precision)
        trial = []
        if self._precision != "fp32":
            trial = list(trial_images(plan, reader.encoder.side, reader.max_pixels))
        return Orders(
            hvdb.__version__,
            Parcel.of(reader.encoder, stays_here=is_local),
            crew,
            self._device if crew.gpus else "cpu",
            self._precision,
            reader.max_pixels,
            list(self._urls),
            ray.put(trial),
            ray.put(_stored_hashes(None if reader.reread else store)),
        )


def _received(reply: "Reply", reader: Reader) -> tuple[list[Job], Results]:
    for warning in reply.warnings:
        progress.log.warning("%s", warning)
    if reply.error:
        raise reply.error
    files = {file.path: file for file in files_in(reply.jobs)}
    return reply.jobs, {path: _completed(files[path], each, reader) for path, each in reply.results.items()}


def _completed(file: SourceFile, result: Reading | Failure, reader: Reader) -> Reading | Failure:
    """As if the file had been read here: with this machine's stamps, and the vectors that are stored."""
    if isinstance(result, Failure):
        return result
    stamps = {"mtime_ns": file.mtime_ns, "inode": str(file.inode), "ctime_ns": file.ctime_ns}
    kind = sys.intern(result.parts[0].kind)  # a payload omits a default only if it is that very object
    reading = Reading(tuple(replace(part, kind=kind, **stamps) for part in result.parts), result.vectors)
    first, was_embedded = reading.parts[0], all(vector.size for vector in reading.vectors)
    if was_embedded and not reader.reread:
        return reading
    if known := reader.find_known(str(first.hash), first.turn):
        if first.sketch is None and known.is_current:  # the worker did not decode it
            return reading_of(first, known.pictures)
        same = [each for part in reading.parts if (each := known.find(part.time, part.region, part.sketch))]
        if len(same) == len(reading.parts):
            return reading_of(first, same)
    return reading if was_embedded else reader.read([file])[file.path]


def _stored_hashes(store: Store | None) -> tuple[Array, Array]:
    """With these, a worker spares the model a known file: those that are current, and the outdated."""
    current, outdated = [np.empty(0, "S32")], [np.empty(0, "S32")]
    for points in store.scroll(batch=2048) if store else ():
        hashes = np.array([lookup(payload, HASH) or "" for payload in points.payloads], "S32")
        versions = np.array([lookup(payload, (OWN, "reader_version")) or 0 for payload in points.payloads])
        current.append(hashes[versions >= READER_VERSION])
        outdated.append(hashes[versions < READER_VERSION])
    return np.unique(np.concatenate(current)), np.unique(np.concatenate(outdated))


def _replies(plan: Plan, orders: "Orders") -> "Generator[Reply, None, None]":
    import ray.data

    from hvdb_ray.worker import COLUMN, Worker, jobs_to_message

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # what ends the work is raised
    crew = orders.crew
    tasks = [{COLUMN: jobs_to_message(jobs)} for jobs in chunked(plan, _jobs_of_a_task(plan, crew))]
    dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    dataset.context.max_consecutive_actor_init_deaths = 3
    replies = dataset.map_batches(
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
        for batch in replies.iter_batches(batch_size=None):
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
