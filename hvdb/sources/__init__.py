"""Where files come from: listing them, without opening any."""

from hvdb.sources.folders import File, Scan

__all__ = ["File", "Scan"]
