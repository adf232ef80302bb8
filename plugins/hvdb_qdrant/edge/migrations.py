"""Older manifests, in today's form. No other module knows that there were any.

A collection from before there were manifests needs nothing here: it is like one whose manifest is lost.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from hvdb_qdrant.edge import files
from hvdb_qdrant.edge.marker import Trust

# Format 1 had no marker. It counted the spaces at the end of Edge's configuration, which any load wipes.
_TRUST_BY_SPACES = [Trust.NOTHING, Trust.DOCUMENTS, Trust.LASTING_FILES, Trust.EVERYTHING]


def from_format_1(folder: Path, listing: bytes) -> tuple[dict[str, tuple[str, int, str]], Trust]:
    """Each file's digest, size and stamp, and how much of that holds."""
    entries = {}
    for file, (digest, stamp) in msgspec.json.decode(listing, type=dict[str, tuple[str, str]]).items():
        size = int(stamp.split(":")[1])
        # Without a stamp a file is read before the next load, which replays a write and may change it.
        entries[file] = digest, size, stamp if files.is_lasting(file) else ""
    spaces = 0
    with suppress(FileNotFoundError):
        config = (folder / files.CONFIG).read_bytes()
        spaces = len(config) - len(config.rstrip(b" "))
    return entries, _TRUST_BY_SPACES[min(spaces, 3)]
