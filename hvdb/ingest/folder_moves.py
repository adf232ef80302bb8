"""Where a folder went, as the pictures that were followed show. A picture that was also edited went along."""

import os
from collections import defaultdict

from hvdb.schema.asset import Part
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import is_under
from hvdb.text import restored


class FolderMoves:
    def __init__(self, file_systems: FileSystems) -> None:
        self._file_systems = file_systems
        self._new_by_old: dict[str, set[str]] = defaultdict(set)

    def note(self, part: Part) -> None:
        if not (part.former_paths and part.path) or part.displaced:
            return
        old, new = restored(part.former_paths[0]), part.path
        while os.path.basename(old) == os.path.basename(new) != "":
            old, new = os.path.dirname(old), os.path.dirname(new)
        if new != part.path:
            self._new_by_old[old].add(new)

    def new_path(self, part: Part) -> str | None:
        """Only if a folder above the file is no more, and all that is known of it went to one place."""
        path = restored(part.former_paths[0]) if part.former_paths else str(part.path)
        candidates = {
            new + path.removeprefix(old)
            for old, places in self._new_by_old.items()
            if is_under(path, old) and self._file_systems.why_unplugged(old)
            for new in places
        }
        return candidates.pop() if len(candidates) == 1 else None
