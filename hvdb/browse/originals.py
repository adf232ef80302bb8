"""The assets' own files, for those who play or download them."""

from hvdb.errors import ImageError
from hvdb.files import is_url
from hvdb.filters import OneOf
from hvdb.schema.hit import Hit
from hvdb.schema.payload import FOLDERS, OWN
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.base import Repository
from hvdb.storage.sources import known_sources
from hvdb.text import storable

_SAMPLE = 32


def path_of(hit: Hit) -> str:
    if not hit.path:
        raise ImageError(f"The asset {hit.id!r} has no image file.")
    return hit.path


def missing_folders(repository: Repository) -> dict[str, str]:
    """Some points are asked too, since a folder is not on record if its files were named one by one."""
    if attachment := repository.record.attachment:
        folders = {attachment.image_root}
    else:
        folders = {hit.payload[OWN].get("root") for hit in repository.page((), _SAMPLE, None)[0]}
        folders |= {source.path for source in known_sources(repository.store)}
    local = sorted(folder for folder in folders if folder and not is_url(folder))
    missing = {folder: reason for folder in local if (reason := FileSystems().why_unplugged(folder))}
    return {
        folder: reason for folder, reason in missing.items() if attachment or _is_in_use(repository, folder)
    }


def _is_in_use(repository: Repository, folder: str) -> bool:
    """A folder stays on the list after its photos have been found elsewhere."""
    return any(repository.store.scroll([OneOf(FOLDERS, [storable(folder)])], payload=False, batch=1))
