"""How many threads share one GPU."""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from hvdb.arrays import Array
from hvdb.parallel import usable_cores

GPU_BATCH = 64


def share_of_a_batch() -> int:
    """How many images a core should bring: half of the cores fill a batch while the rest decode."""
    return min(GPU_BATCH, math.ceil(2 * GPU_BATCH / usable_cores()))


class SharedBatches:
    """Runs one batch at a time, made of what the threads brought while the last one ran.

    If each thread ran a batch of its own, the GPU's memory in use would grow with the number of cores.
    """

    def __init__(self, run: Callable[[Array], Array]) -> None:
        self._run = run
        self._waiting: deque[tuple[Array, Future[Array]]] = deque()
        self._running = threading.Lock()

    def __call__(self, rows: Array) -> Array:
        answer: Future[Array] = Future()
        self._waiting.append((rows, answer))
        while not answer.done():
            with self._running:
                if not answer.done():  # unless the thread before took these rows along
                    self._run_waiting()
        return answer.result()

    def _run_waiting(self) -> None:
        taken = [self._waiting.popleft()]
        count = len(taken[0][0])
        while self._waiting and count + len(self._waiting[0][0]) <= GPU_BATCH:
            taken.append(self._waiting.popleft())
            count += len(taken[-1][0])
        try:
            outputs = self._run(np.concatenate([rows for rows, _ in taken]))
        except BaseException as error:  # each thread raises it, from its own `result`
            for _, answer in taken:
                answer.set_exception(error)
            return
        for rows, answer in taken:
            answer.set_result(outputs[: len(rows)])
            outputs = outputs[len(rows) :]
