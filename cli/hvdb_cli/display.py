"""Showing the library's messages and progress on stderr."""

import io
import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from hvdb import progress
from hvdb.text import printable
from hvdb_cli.output import say

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_REPEATS = 24 * 3600  # of a warning: a watch or a server runs for weeks


class _Messages(logging.Handler):
    """A warning is shown once, however many queries give rise to it."""

    def __init__(self) -> None:
        super().__init__()
        self._shown_at: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            say(message)
        elif record.created - self._shown_at.get(message, -math.inf) > _SECONDS_BETWEEN_REPEATS:
            self._shown_at[message] = record.created
            say(f"Warning: {message}")


def install() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about damaged tags, in images that decode well
    progress.log.handlers = [_Messages()]
    progress.log.propagate = False
    is_first_rank = os.environ.get("RANK", "0") == "0"
    progress.log.setLevel(logging.INFO if is_first_rank else logging.ERROR)
    progress.show_with((_bar if sys.stderr.isatty() else _lines) if is_first_rank else None)


def _status(done: int, total: int | None, seconds: float) -> str:
    if not done:
        return ""
    rate = done / max(seconds, 1e-9)
    speed = f"{rate:,.1f}/s" if rate >= 1 else f"{1 / rate:.1f} s each"
    if not total:
        return f"{done:,}  {speed}"
    return f"{done:,}/{total:,}  {speed}  {timedelta(seconds=round(max(total - done, 0) / rate))} left"


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[progress.Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    name, status = (
        TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}")
    )
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with Progress(
        name, BarColumn(24), status, console=console, transient=True, redirect_stdout=False
    ) as bars:
        task, start, done = bars.add_task(printable(description), total=total, status=""), time.monotonic(), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            bars.update(task, completed=done, status=_status(done, total, time.monotonic() - start))

        yield advance


@contextmanager
def _lines(description: str, total: int | None) -> Iterator[progress.Advance]:
    """For a log file: a line now and then."""
    start = said = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, said
        done += count
        if time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            say(f"{description}: {_status(done, total, said - start)}")

    yield advance
