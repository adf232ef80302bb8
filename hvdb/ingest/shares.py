"""What the shares of an ingest cannot divide among them."""

from more_itertools import chunked

from hvdb.ingest.destination import Destination
from hvdb.ingest.disk import State, state_of
from hvdb.ingest.options import IngestOptions
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.assets import stored_parts, under


def sizes_for_every_share(
    destination: Destination, options: IngestOptions, file_systems: FileSystems
) -> set[int | None]:
    """A stored picture that has left its file may now be any file of its size."""
    if options.shard[1] == 1 or not destination.repository:
        return set()
    store, sizes = destination.store, set()
    everything = (
        stored.part for root in destination.scope.roots for stored in stored_parts(store, under(root))
    )
    for parts in chunked(everything, 2048):
        file_systems.expect(files=(part.path for part in parts if part.path))
        sizes |= {part.size for part in parts if state_of(part, file_systems) is not State.INTACT}
    return sizes
