"""Files and rows that an ingest did not take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    """A file or a catalogue's row that should have been used, and could not be.

    Attributes:
        path: The file, or what the row names.
        reason: Why. A row's begins with the catalogue's name and the line.
    """

    path: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """A file, a folder or a catalogue's row that was left out on purpose.

    Attributes:
        path: The file or folder. For a row, its catalogue and line, or the id that was removed.
        reason: The rule or the extension, in the same words for all that it leaves out.
    """

    path: str
    reason: str
