"""A bucket or a server, known by its listings."""

import copy
import errno
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeVar

from more_itertools import consume

from hvdb.errors import InputError, NotFoundError, first_line, suggest
from hvdb.files import Status
from hvdb.parallel import in_parallel
from hvdb.schema.extensions import SUFFIXES
from hvdb.sources import sidecars
from hvdb.sources.remote import requests
from hvdb.sources.remote.allowed import is_allowed, require_allowed
from hvdb.sources.remote.failures import FAILURES_OF_AN_OUTAGE, Unreachable
from hvdb.sources.remote.requests import FolderContents
from hvdb.sources.remote.urls import ancestry, is_on_s3, is_on_the_web, name_of, parent_of

T = TypeVar("T")


class RemoteEntry(NamedTuple):
    name: str
    path: str
    is_folder: bool

    def is_dir(self) -> bool:
        return self.is_folder

    def is_symlink(self) -> bool:
        return False


class RemoteVolume:
    """Implements `Volume`. Each folder is listed once, and its answer or its failure is kept.

    No request is made about a URL that is not allowed. For one that is, the folders above it may be listed:
    they show its sidecars, and only they can tell that it is gone.
    """

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._listings: dict[str, FolderContents | OSError] = {}
        self._statuses: dict[str, Status | OSError] = {}
        self._failures_in_a_row: list[OSError] = []

    @cached_property
    def requests_at_once(self) -> int:
        return requests.requests_at_once(self._origin)

    def require(self, path: str) -> None:
        try:
            if self.is_folder(path):
                self._listing(path)
            else:
                self.status(path)
        except FileNotFoundError:
            raise NotFoundError(f"{path} does not exist.{self._advice_for_missing(path)}") from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {first_line(error)}.") from None

    def is_folder(self, path: str) -> bool:
        """One that cannot be listed counts, so that its failure is reported."""
        if not is_allowed(path):
            return False
        parent = parent_of(path)
        try:
            if parent and _suffix(path) in SUFFIXES:  # it needs no listing of its own
                with suppress(OSError):
                    return name_of(path) in self._listing(parent).folders
                return False
            listing = self._listing(path)
        except OSError as error:
            return not isinstance(error, NotADirectoryError | FileNotFoundError)
        # In a bucket, any name can be listed.
        return bool(listing.folders or listing.files) or not self._is_unlisted(path)

    def identity(self, folder: str) -> object:
        return folder

    def entries(self, folder: str) -> Sequence[RemoteEntry]:
        listing = self._allowed_listing(folder)
        if (
            is_on_the_web(folder)
            and listing.folders
            and listing == self._listings.get(parent_of(folder) or "")
        ):
            raise OSError(errno.ELOOP, "the same page as the folder above it, so it would never end")
        entries = [RemoteEntry(name, f"{folder}/{name}", True) for name in listing.folders]
        entries += [RemoteEntry(name, f"{folder}/{name}", False) for name in listing.files]
        return sorted(entries)

    def status(self, path: str) -> Status:
        """From the folder's listing. Where that is refused or gives no sizes, from the file itself."""
        parent = parent_of(path) or path
        if parent not in self._listings:
            require_allowed(path)
        with suppress(OSError):
            self._listing(parent)
        if self._needs_a_request(path):
            return self._asked(self._statuses, path, self._ask_for_status)
        if status := self._listing(parent).files.get(name_of(path)):
            return status
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

    def expect(self, folders: Iterable[str] = (), files: Iterable[str] = ()) -> None:
        files = list(files)
        unlisted = (path for path in files if parent_of(path) not in self._listings and is_allowed(path))
        wanted = {*filter(is_allowed, folders), *filter(None, map(parent_of, unlisted))}
        self._side_by_side(self._listing, wanted - self._listings.keys())
        self._side_by_side(self.status, [path for path in files if self._needs_a_request(path)])

    def is_gone(self, path: str) -> bool:
        """Only a whole listing that lacks it, or lacks a folder above it, says so."""
        if not (is_allowed(path) and self._is_unlisted(path)):
            return False
        return not is_on_the_web(path) or self._is_denied_to_exist(path)

    def why_unplugged(self, root: str) -> str | None:
        try:
            if parent_of(root) and is_allowed(root) and not self.is_folder(root):
                self.status(root)
                return None
            listing = self._allowed_listing(root)
        except FileNotFoundError:
            return "missing"
        except OSError as error:
            return f"out of reach ({first_line(error)})"
        return (
            None if any(not name.startswith(".") for name in (*listing.folders, *listing.files)) else "empty"
        )

    def _is_unlisted(self, path: str) -> bool:
        parent, name = parent_of(path), name_of(path)
        if not parent:
            return False
        if parent not in self._listings and any(map(self._is_known_to_lack, ancestry(parent))):
            return True  # which spares a request for each folder that is gone
        try:
            listing = self._listing(parent)
        except (FileNotFoundError, NotADirectoryError):
            return self._is_unlisted(parent)
        except OSError:
            return False
        return name not in listing.files and name not in listing.folders

    def _is_known_to_lack(self, folder: str) -> bool:
        above = self._listings.get(parent_of(folder) or "")
        return isinstance(above, FolderContents) and name_of(folder) not in above.folders

    def _is_denied_to_exist(self, path: str) -> bool:
        """A web page may leave a file out, or be a notice in place of the index."""
        try:
            self.status(path)
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False

    def _needs_a_request(self, path: str) -> bool:
        listing = self._listings.get(parent_of(path) or "")
        if isinstance(listing, FolderContents):
            return is_on_the_web(path) or listing.files.get(name_of(path), True) is None
        return is_on_the_web(path) or isinstance(listing, PermissionError)

    def _ask_for_status(self, path: str) -> Status:
        listing = self._listings.get(parent_of(path) or "")
        is_listed = isinstance(listing, FolderContents) and name_of(path) in listing.files
        if not (is_listed and _suffix(path) in sidecars.SUFFIXES):
            require_allowed(path)
        return requests.status_of(path)

    def _allowed_listing(self, folder: str) -> FolderContents:
        if folder not in self._listings:
            require_allowed(folder)
        return self._listing(folder)

    def _listing(self, folder: str) -> FolderContents:
        return self._asked(self._listings, folder, requests.list_folder)

    def _asked(self, answers: dict[str, T | OSError], url: str, ask: Callable[[str], T]) -> T:
        if url not in answers:
            answers[url] = self._answer(url, ask)
        answer = answers[url]
        if isinstance(answer, OSError):
            raise copy.copy(answer)  # the kept one would gather tracebacks
        return answer

    def _answer(self, url: str, ask: Callable[[str], T]) -> T | OSError:
        """Once the server seems to be down, nothing more is asked of it."""
        if len(self._failures_in_a_row) >= FAILURES_OF_AN_OUTAGE:
            return self._failures_in_a_row[-1]
        try:
            answer = ask(url)
        except OSError as error:
            if isinstance(error, Unreachable):
                self._failures_in_a_row.append(error)
            return error
        self._failures_in_a_row = []
        return answer

    def _side_by_side(self, ask: Callable[[str], object], urls: Collection[str]) -> None:
        def quietly(url: str) -> None:
            with suppress(OSError):  # it is kept, and raised when the answer is needed
                ask(url)

        if urls:
            consume(in_parallel(quietly, urls, self.requests_at_once))

    def _lacks_its_bucket(self) -> bool:
        """An empty prefix gives an empty listing, so only a missing bucket gives this error."""
        return any(isinstance(answer, FileNotFoundError) for answer in self._listings.values())

    def _advice_for_missing(self, path: str) -> str:
        if "*" in path:
            return " Name a folder, and leave files out with --exclude: patterns are not expanded in a URL."
        if is_on_s3(path) and self._lacks_its_bucket():
            return " The server has no such bucket. For a server other than AWS, check AWS_ENDPOINT_URL."
        with suppress(OSError):
            if parent := parent_of(path):
                siblings = self._listing(parent)
                return suggest(name_of(path), [*siblings.folders, *siblings.files])
        return ""


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower()
