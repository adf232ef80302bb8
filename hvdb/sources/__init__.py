"""Where files come from: local folders, and `remote` ones behind URLs. No picture is decoded here."""

from hvdb.sources.folders import Scan

__all__ = ["Scan"]
