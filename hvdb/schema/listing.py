"""What a catalogue says of one asset."""

from typing import NamedTuple

from hvdb.ports import Payload


class Listing(NamedTuple):
    id: str | None  # None if the catalogue has no column of ids
    columns: Payload  # None is a blank cell
    paths: tuple[str, ...]  # in order, without repeats
    is_complete: bool = True  # False if it names more files than were found
