"""One look at the places that hold files."""

from collections.abc import Iterable

from more_itertools import map_reduce

from hvdb.files import Status, is_url
from hvdb.sources.remote.urls import origin_of
from hvdb.sources.remote.volume import RemoteVolume
from hvdb.sources.volumes import LocalVolume, Volume


class FileSystems:
    """Made anew for each look, as it remembers which drives are plugged in and what servers have listed."""

    def __init__(self) -> None:
        self._local = LocalVolume()
        self._remote: dict[str, RemoteVolume] = {}

    def renewed_locally(self) -> "FileSystems":
        """A new look at the drives, which costs nothing, with the listings that this one has."""
        file_systems = FileSystems()
        file_systems._remote = self._remote
        return file_systems

    def volume(self, path: str) -> Volume:
        if not is_url(path):
            return self._local
        origin = origin_of(path)
        if origin not in self._remote:
            self._remote[origin] = RemoteVolume(origin)
        return self._remote[origin]

    def expect(self, folders: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        for volume, own in map_reduce(filter(is_url, folders), self.volume).items():
            volume.expect(folders=own)
        for volume, own in map_reduce(filter(is_url, files), self.volume).items():
            volume.expect(files=own)

    def is_folder(self, path: str) -> bool:
        return self.volume(path).is_folder(path)

    def status(self, path: str) -> Status:
        return self.volume(path).status(path)

    def is_gone(self, path: str) -> bool:
        return self.volume(path).is_gone(path)

    def why_unplugged(self, root: str) -> str | None:
        return self.volume(root).why_unplugged(root)
