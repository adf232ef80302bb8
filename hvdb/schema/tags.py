"""The columns that hvdb fills with a notion's tags."""

import msgspec

FORMAT = 1
TAGS = "tags"  # the document's name


class TagColumn(msgspec.Struct, frozen=True):
    name: str
    notion: str
    min_confidence: float = 0.0
    filled_by: str = ""  # a hash of the notion that made every stored tag, or "" until all are made

    @property
    def confidence_name(self) -> str:
        """The column beside it. Every asset that has been looked at has a value there."""
        return f"{self.name}_confidence"


class TagColumns(msgspec.Struct, frozen=True):
    columns: tuple[TagColumn, ...] = ()
    format: int = FORMAT
