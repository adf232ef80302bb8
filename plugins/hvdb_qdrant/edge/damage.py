"""What is wrong with an embedded collection, how that is kept on record, and how the user is told."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hvdb.errors import DamageError, Remedy
from hvdb.files import write_atomically

MISSING, CHANGED, CUT = "is missing", "has changed", "is cut short or wiped"
FOREIGN = "is left over from another state of the database"

_RECORD = "damage.json"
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

    @property
    def is_in_document(self) -> bool:
        """Such a fault stops whoever reads that document. Any other keeps the shard from being loaded."""
        return self.file.startswith("documents/")

    def __str__(self) -> str:
        return f"{self.file} {self.problem}."


def damage_error(folder: Path, faults: Sequence[Fault]) -> DamageError:
    """The error for the collection in `folder`. It names the first of the faults."""
    others = f" There are {len(faults)} faults in all." if len(faults) > 1 else ""
    return DamageError(
        f"The collection in {folder} is damaged: {faults[0]}{others} Its files are kept.", _REPAIR
    )


def recorded_faults(folder: Path) -> list[Fault]:
    """What was found in the shard since the last repair. Opening it does not read enough to find it again."""
    try:
        return msgspec.json.decode((folder / _RECORD).read_bytes(), type=list[Fault])
    except FileNotFoundError:
        return []
    except msgspec.DecodeError:
        return [Fault(_RECORD, "tells of damage, and cannot be read")]


def record_faults(folder: Path, faults: Sequence[Fault]) -> None:
    """Keep the shard's faults on record, if the disk takes them."""
    with suppress(OSError):
        write_atomically(folder / _RECORD, msgspec.json.encode(faults))


def clear_record(folder: Path) -> None:
    """Only a repair may do this."""
    (folder / _RECORD).unlink(missing_ok=True)
