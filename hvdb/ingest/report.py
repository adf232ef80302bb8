"""What an ingest did."""

from dataclasses import dataclass, field

from hvdb.progress import log
from hvdb.schema.problems import Failure


@dataclass
class IngestReport:
    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: list[Failure] = field(default_factory=list)  # files, and rows of the catalogue

    @property
    def usable(self) -> int:
        return self.added + self.updated + self.moved + self.unchanged

    def count(self, outcome: str) -> None:
        setattr(self, outcome, getattr(self, outcome) + 1)

    def fail(self, failure: Failure) -> None:
        self.failed.append(failure)
        log.warning("Skipped %s: %s", failure.path, failure.reason)
