"""What counts as damage: a file that differs from the manifest, or a loss that Edge would hide.

Nothing else does. A shard that Edge refuses for another reason, such as a newer Edge's, may be quite sound.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from more_itertools import unique_everseen

from hvdb_qdrant.edge import files
from hvdb_qdrant.edge.damage import MISSING, Fault, damage_error, record_faults, recorded_faults
from hvdb_qdrant.edge.manifest import Manifest
from hvdb_qdrant.edge.marker import Trust
from hvdb_qdrant.edge.sparse_files import is_blank


def visible_faults(manifest: Manifest, must_read: Callable[[str], bool]) -> list[Fault]:
    """What the files show now, without Edge, which would change them. `must_read` is `Manifest.faults`'s."""
    trust = manifest.trust()
    faults = list(manifest.faults(trust, must_read))
    if trust < Trust.EVERYTHING:
        faults += _silent_losses(manifest)
    return _one_for_each_file(faults)


def find_faults(manifest: Manifest, must_read: Callable[[str], bool]) -> list[Fault]:
    """Those faults and the ones on record. The shard's stay on record until a repair."""
    recorded = recorded_faults(manifest.folder)
    faults = _one_for_each_file(recorded + visible_faults(manifest, must_read))
    in_shard = [fault for fault in faults if not fault.is_in_document]
    if in_shard != recorded:
        record_faults(manifest.folder, in_shard)
    return faults


def require_sound_shard(manifest: Manifest, must_read: Callable[[str], bool] = lambda file: False) -> None:
    """By default only the files whose stamps have changed are read.

    Raises:
        DamageError: The shard has faults.
    """
    if faults := [fault for fault in find_faults(manifest, must_read) if not fault.is_in_document]:
        raise damage_error(manifest.folder, faults)


def every_file(file: str) -> bool:
    """The `must_read` of a thorough check."""
    return True


def _one_for_each_file(faults: list[Fault]) -> list[Fault]:
    return list(unique_everseen(faults, key=lambda fault: fault.file))


def _silent_losses(manifest: Manifest) -> Iterator[Fault]:
    """Each rule holds at any moment at which a writer can be killed."""
    shard = manifest.folder / "shard"
    segments = files.segments(shard)
    if not segments:  # Edge would start an empty one
        yield Fault(files.SEGMENTS, MISSING)
    if not any((manifest.folder / files.LOG).glob("*")):  # Edge would skip new writes as old ones
        yield Fault(files.LOG, MISSING)
    for segment in segments:
        name = f"{files.SEGMENTS}/{segment.name}"
        if not files.is_finished(segment):
            if not _is_half_made(segment, manifest):  # Edge would delete it
                yield Fault(f"{name}/version.info", MISSING)
        elif _has_lost_its_ids(segment):  # Edge would take it for empty
            yield Fault(name, "has lost the ids of its points")


def _is_half_made(segment: Path, manifest: Manifest) -> bool:
    """Whether a segment without a version is a killed writer's scrap, which has no points of its own."""
    was_sealed = f"{files.SEGMENTS}/{segment.name}/version.info" in manifest.entries()
    if was_sealed or not any(map(files.is_finished, files.segments(segment.parent.parent))):
        return False
    return manifest.trust() == Trust.DOCUMENTS or not _kinds_of_id_files(segment)


def _has_lost_its_ids(segment: Path) -> bool:
    """Edge saves ids before their versions. Their file is not asked for by name, as that is to change."""
    kinds = _kinds_of_id_files(segment)
    return ".versions" in kinds and kinds <= {".versions", ".deleted"}


def _kinds_of_id_files(segment: Path) -> set[str]:
    return {file.suffix for file in segment.glob("*id_tracker.*") if not is_blank(file)}
