"""What a file says about itself. Damaged metadata never costs the picture."""

from hvdb.media.metadata.claims import Claims, combine

__all__ = ["Claims", "combine"]
