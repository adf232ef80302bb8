"""The store on a Qdrant server or cluster, through qdrant-client."""

from hvdb_qdrant.server.store import ServerStore

__all__ = ["ServerStore"]
