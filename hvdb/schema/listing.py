"""What a catalogue says of one asset."""

from typing import NamedTuple

from hvdb.ports import Payload


class Listing(NamedTuple):
    id: str | None  # None if the catalogue has no column of ids
    columns: Payload  # None is a blank cell
    paths: tuple[str, ...]  # in order, without repeats; none if the row has no picture
    is_complete: bool = True  # False if the asset may have more files, so that it loses none
    place: str = ""  # its file and line, for messages
    catalogue: str | None = None  # the mark of the one that the id belongs to
    row_stamp: str | None = None  # as in `Part.row_stamps`
