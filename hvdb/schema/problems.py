"""Files and rows that an ingest did not take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    """A file or a catalogue's row that should have been used, and could not be."""

    path: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """A file or a folder that was left out on purpose."""

    path: str
    reason: str  # the rule or the extension: the same words for all that it leaves out
