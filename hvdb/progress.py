"""Progress of long jobs. The library reports it; a front end may install a display.

Messages and warnings go to the standard logger named "hvdb".
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

log = logging.getLogger("hvdb")
_display: Display | None = None


def show_with(display: Display | None) -> None:
    global _display
    _display = display


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A context that yields a function to call with each number of items done."""
    return _display(description, total) if _display else nullcontext(lambda done: None)
