"""Reaching Ray, and dividing its machines among the workers.

Three of Ray's private names are patched here, as no setting does the same. They keep it on loopback, away
from the clouds' metadata services, and out of the results. So Ray is pinned to the minor version that was
tested: before raising the pin, see that each patch still has its effect.
"""

import logging
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple
from unittest.mock import patch

from hvdb.errors import InputError, Remedy, first_line
from hvdb.parallel import usable_cores
from hvdb.ports import Device, PrecisionChoice
from hvdb.progress import log

_INSTALL = "pip install 'hvdb[ray]'"

_MOST_CORES_OF_A_WORKER = 8  # with more threads, they wait for Python's lock
_LOCAL_OBJECT_STORE_BYTES = 1 << 30
_CONNECT_SECONDS = 10
_QUIET_AND_LOCAL = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name it holds on Linux too. Ray then listens on loopback alone, and does not look up the
    # machine's address by the route to a public one. A driver takes the address of the node that it joins.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # it would upload the current folder, photos and all
    "RAY_worker_niceness": "0",  # or any other busy program would take nearly all of their time
    "RAY_BACKEND_LOG_LEVEL": "fatal",  # it prints advice for Ray Data's authors as errors
}


class Crew(NamedTuple):
    """So many workers, each with these resources."""

    workers: int
    cores: int
    gpus: int

    def __str__(self) -> str:
        cores = f"{self.cores} core{'s' * (self.cores > 1)}"
        return f"{self.workers} worker{'s' * (self.workers > 1)} with {'a GPU and ' * self.gpus}{cores}"


def require_usable(address: str) -> None:
    """All that can be said without starting Ray."""
    if not (find_spec("ray") and find_spec("pandas")):
        raise InputError(f"Ray Data is not installed. Install it with: {_INSTALL}")
    host, _, port = address.rpartition(":")
    if "://" in address:
        raise InputError(
            "Ray Data does not work through ray:// or the dashboard. Run hvdb on a machine of the cluster, "
            'and give the HOST:PORT that `ray start` printed, or "auto".'
        )
    if address not in ("local", "auto") and not (host and port.isdecimal() and int(port) < 1 << 16):
        raise InputError(f'Ray\'s address is "local", "auto" or HOST:PORT, and not {address!r}.')


@contextmanager
def connected(address: str) -> Iterator[bool]:
    """Yields whether the workers are this process's own. A program's own connection is used, and kept."""
    with patch.dict(os.environ, _QUIET_AND_LOCAL):
        import ray

        if ray.is_initialized():
            yield False
            return
        with (
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # in case Ray was imported before
            patch("ray._private.worker.print_to_stdstream", _log_notice),
        ):
            try:
                _start(address)
                yield address == "local"
            finally:
                ray.shutdown()


def crew_for(nodes: Sequence[Mapping[str, float]], device: Device, precision: PrecisionChoice) -> Crew:
    """A worker for each GPU, with its share of the cores. Or else groups of cores that leave fewest idle."""
    machines = [
        (int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes if node.get("CPU", 0) >= 1
    ]
    with_gpus = [(cores, min(gpus, cores)) for cores, gpus in machines if gpus]
    if with_gpus and device != "cpu" and (precision != "int8" or device == "cuda"):
        return Crew(sum(gpus for _, gpus in with_gpus), min(cores // gpus for cores, gpus in with_gpus), 1)
    if device == "cuda":
        raise InputError(
            "The Ray cluster has no GPU.",
            Remedy("To use its CPUs, give {}.", "--device auto", 'device="auto"'),
        )
    if not machines:
        raise InputError("The Ray cluster has no CPU to give. Start its workers first.")
    sizes = range(1, _MOST_CORES_OF_A_WORKER + 1)
    crews = [Crew(sum(cores // size for cores, _ in machines), size, 0) for size in sizes]
    all_cores = crews[0].workers
    return [crew for crew in crews if crew.workers * crew.cores >= 0.9 * all_cores][-1]


def _log_notice(notice: dict[str, Any], ignore_prefix: bool) -> None:
    """Ray would print these among the results. The first sentence says that a worker died, for example."""
    for line in notice["lines"]:
        if not line.startswith("Task "):  # each task of that worker has one too
            log.warning("Ray: %s.", line.strip().partition(". ")[0].rstrip("."))


def _start(address: str) -> None:
    import ray

    try:
        if address == "local":
            # Even with no dashboard and no usage statistics, Ray's API server asks three clouds' metadata
            # services where it runs. No setting stops that, and Ray Data does not need the server.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(
                    "local",
                    num_cpus=usable_cores(),
                    resources={"TPU": 0},  # so that it asks no metadata service about them
                    object_store_memory=_LOCAL_OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
            return
        if address != "auto":  # Ray itself would keep trying for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        if address == "local":
            raise InputError(f"Ray did not start: {first_line(error)}") from error
        raise InputError(
            f"Cannot join Ray at {address}: {first_line(error).rstrip('.')}. "
            "hvdb has to run on a machine on which `ray start` has been run."
        ) from error
