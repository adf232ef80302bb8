"""What runs on each of Ray's actors, and the messages to and from it."""

import logging
import pickle
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from logging.handlers import QueueHandler
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import ray
from more_itertools import iter_except
from PIL.Image import Image

import hvdb
from hvdb.arrays import Array
from hvdb.errors import HvdbError, ModelError, first_line
from hvdb.files import is_url
from hvdb.ingest.known import EmbeddedPicture, Known
from hvdb.ingest.plan import Job
from hvdb.ingest.read_files import Reader
from hvdb.ingest.runners import Results, files_in
from hvdb.parallel import usable_cores
from hvdb.ports import Device, PrecisionChoice
from hvdb.progress import log
from hvdb.schema.asset import Region
from hvdb.schema.problems import Failure
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.remote.allowed import allow
from hvdb.sources.remote.downloads import Downloads
from hvdb.sources.volumes import SourceFile
from hvdb.storage.model import CollectionModel
from hvdb_ray.cluster import Crew
from hvdb_ray.shipping import Parcel

COLUMN = "message"
_NO_VECTOR = np.empty(0, np.float32)  # the driver looks it up


class _OnTheDriver(Known):
    """A stored content. If it has to be decoded, only the driver can tell which pictures have changed."""

    def find(self, time: float | None, region: Region | None, sketch: str | None) -> EmbeddedPicture:
        return EmbeddedPicture(time, region, sketch, _NO_VECTOR)


@dataclass(frozen=True)
class Orders:
    """What every worker is told, once. The larger parts wait in Ray's object store."""

    version: str
    parcel: Parcel
    crew: Crew
    device: Device
    precision: PrecisionChoice
    max_pixels: int
    urls: list[str]  # that are being ingested
    trial_images: Any
    stored_hashes: Any  # sorted: those that today's reader stored, and those of an earlier one


class Reply(NamedTuple):
    jobs: list[Job]
    results: Results
    warnings: list[str]
    error: HvdbError | None = None  # that ends the ingest


def jobs_to_message(jobs: list[Job]) -> bytes:
    """Pickled like all of Ray's traffic, and compressed, as the whole plan waits in the object store."""
    return zlib.compress(pickle.dumps(jobs), 1)


class Worker:
    """Ray calls it from a thread for each of its cores. They share one model."""

    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        self._reader: Reader | HvdbError | None = None
        self._loading = threading.Lock()
        self._logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
        for url in orders.urls:
            allow(url)
        log.handlers = [QueueHandler(self._logged)]

    def __call__(self, batch: dict[str, Array]) -> dict[str, list[bytes]]:
        replies = (self._reply(pickle.loads(zlib.decompress(message))) for message in batch[COLUMN])
        return {COLUMN: list(map(pickle.dumps, replies))}

    def _reply(self, jobs: list[Job]) -> Reply:
        try:
            results, error = self._read(list(files_in(jobs))), None
        except HvdbError as raised:
            results, error = {}, raised
        records = iter_except(self._logged.get_nowait, Empty)
        warnings = [record.getMessage() for record in records if record.levelno >= logging.WARNING]
        return Reply(jobs, results, warnings, error)

    def _read(self, files: list[SourceFile]) -> Results:
        reader = self._loaded()
        failures: Results = {each.path: each for each in _unlike_the_plan(files)}
        files = [file for file in files if file.path not in failures]
        with Downloads() as downloads:
            downloads.start(files)
            return reader.read(files, downloads) | failures

    def _loaded(self) -> Reader:
        """Not in the constructor, where Ray would bury an error's message."""
        with self._loading:
            try:
                self._reader = self._reader or self._load()
            except HvdbError as error:
                self._reader = error
            except OSError as error:
                self._reader = ModelError(
                    f"A worker cannot keep the model in its cache: {first_line(error)}."
                )
        if isinstance(self._reader, HvdbError):
            raise self._reader
        return self._reader

    def _load(self) -> Reader:
        orders = self._orders
        if hvdb.__version__ != orders.version:
            raise ModelError(f"A worker has hvdb {hvdb.__version__}, and this is {orders.version}.")

        def trial_images(side: int) -> Iterator[Image]:
            yield from ray.get(orders.trial_images)

        model = CollectionModel("", orders.parcel.unpack(), orders.device)
        encoder = model.bulk_encoder(None, orders.precision, trial_images)
        if encoder.info.fingerprint != orders.parcel.fingerprint:
            raise ModelError(f"A worker has other weights for {orders.parcel.name} than this machine has.")
        current, outdated = ray.get(orders.stored_hashes)

        def find_known(hash: str, turn: int) -> Known | None:
            if not (_is_among(hash, current) or _is_among(hash, outdated)):
                return None
            return _OnTheDriver(
                [EmbeddedPicture(None, None, None, _NO_VECTOR)], not _is_among(hash, outdated)
            )

        # An encoder divides a GPU's batch among all of the machine's cores, and this worker has only some.
        shares = max(1, usable_cores() // orders.crew.cores) if orders.crew.gpus else 1
        return Reader(encoder, find_known, orders.max_pixels, batch_size=encoder.batch_size * shares)


def _is_among(hash: str, hashes: Array) -> bool:
    place = np.searchsorted(hashes, hash.encode())
    return bool(place < len(hashes) and hashes[place] == hash.encode())


def _unlike_the_plan(files: list[SourceFile]) -> Iterator[Failure]:
    """On another machine, a path may lead nowhere, or to another picture."""
    file_systems = FileSystems()
    for file in files:
        if is_url(file.path):
            continue
        try:
            status = file_systems.status(file.path)
        except OSError as error:
            yield Failure(file.path, f"{first_line(error)} on Ray's worker, which needs the same folders")
            continue
        if status.size != file.size or abs(status.mtime_ns - file.mtime_ns) >= 10**9:
            yield Failure(
                file.path, "it has changed since it was listed, or Ray's worker has another file there"
            )
