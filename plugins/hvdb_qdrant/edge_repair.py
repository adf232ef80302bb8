"""Mending a shard after a kill in the middle of adding or dropping a named vector.

Edge changes each segment's description and then the shard's, and refuses to load while they differ. Once the
vector is out of them all, the shard loads, and its write-ahead log makes the change again.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from hvdb.files import write_atomically


def undo_half_changed_vectors(shard: Path) -> bool:
    """False if there was nothing to undo."""
    files = [shard / "edge_config.json", *shard.glob("segments/*/segment.json")]
    descriptions = {file: json.loads(file.read_bytes()) for file in files}
    names = [set(_vectors(each)) for each in descriptions.values()]
    disputed = set.union(*names) - set.intersection(*names)
    for file, description in descriptions.items():
        for name in disputed:
            _vectors(description).pop(name, None)
            write_atomically(file, json.dumps(description).encode())
            for part in ("vector_storage", "vector_index"):
                shutil.rmtree(file.with_name(f"{part}-{name}"), ignore_errors=True)
    return bool(disputed)


def _vectors(description: Any) -> Any:
    return description["vectors"] if "vectors" in description else description["config"]["vector_data"]
