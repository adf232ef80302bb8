"""Mending a shard after a kill in the middle of adding or dropping a named vector.

Edge changes each segment's description and then the shard's, and refuses to load while they differ. Once the
vector is out of them all, the shard loads, and its write-ahead log makes the change again.
"""

import json
import shutil
from pathlib import Path

from hvdb.files import write_atomically
from hvdb_qdrant import edge_files
from hvdb_qdrant.edge_files import described_vectors, read_json


def undo_half_changed_vector(shard: Path) -> None:
    """Take out the one vector that only some of the descriptions have, if there is such a one."""
    finished = filter(edge_files.is_finished, edge_files.segments(shard))
    files = [shard / "edge_config.json", *(segment / "segment.json" for segment in finished)]
    descriptions = {file: read_json(file) for file in files}
    names = [set(described_vectors(each)) for each in descriptions.values()]
    disputed = set.union(*names) - set.intersection(*names)
    if len(disputed) != 1:  # vectors change one at a time, so more would be damage
        return
    (name,) = disputed
    for file, description in descriptions.items():
        described_vectors(description).pop(name, None)
        write_atomically(file, json.dumps(description).encode())
        for part in ("vector_storage", "vector_index"):
            shutil.rmtree(file.with_name(f"{part}-{name}"), ignore_errors=True)
