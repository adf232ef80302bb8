"""What is wrong with an embedded collection, and how the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hvdb.errors import DamageError, Remedy

MISSING, CHANGED, UNREADABLE = "is missing", "has changed", "is cut short or garbled"
FOREIGN = "is left over from another state of the database"

_REPAIR = Remedy(
    "Restore a backup, or save what can be saved with {}.", "`hvdb check --repair`", "check(repair=True)"
)


@dataclass(frozen=True)
class Fault:
    """A damaged file or folder.

    Attributes:
        file: Its path from the collection's folder, with forward slashes.
        problem: The rest of a sentence about it, such as "is missing".
    """

    file: str
    problem: str

    def __str__(self) -> str:
        return f"{self.file} {self.problem}."


def damage_error(folder: Path, faults: Sequence[Fault]) -> DamageError:
    """The error for the collection in `folder`. It names the first of the faults."""
    others = f" There are {len(faults)} faults in all." if len(faults) > 1 else ""
    return DamageError(
        f"The collection in {folder} is damaged: {faults[0]}{others} Its files are kept.", _REPAIR
    )


def is_panic(error: BaseException) -> bool:
    """Whether Edge's Rust code gave up. The class of that exception cannot be imported."""
    return type(error).__name__ == "PanicException"


def is_from_edge(error: BaseException) -> bool:
    """Whether Edge raised this: its errors are bare exceptions, or panics."""
    return type(error) is Exception or is_panic(error)
