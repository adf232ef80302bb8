"""The embedded store: a collection in a folder, on Qdrant Edge."""

from hvdb_qdrant.edge.store import EdgeStore

__all__ = ["EdgeStore"]
