"""The three calls that hvdb makes on a remote file system, with retries."""

import errno
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

from hvdb.errors import InputError, first_line
from hvdb.files import Status
from hvdb.remote.failures import Unreachable, as_os_error, http_status
from hvdb.remote.urls import is_on_s3, is_on_the_web, origin_of, scheme_of

T = TypeVar("T")

_INSTALL = "pip install 'hvdb[remote]'"
ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.25  # each further one is twice as long

_AT_ONCE = 16
_AT_ONCE_WITH_SESSIONS = 4  # FTP and SFTP log in for each thread, and servers limit that
_SILENT_SECONDS = 30
_TIME_FIELDS = ("LastModified", "mtime", "last_modified", "updated", "modify", "modified", "Last-Modified")
_VERSION_FIELDS = ("ETag", "etag", "blob_id")


class Listed(NamedTuple):
    name: str
    is_folder: bool
    status: Status | None  # None where the listing does not give it


def require_driver(url: str) -> Any:
    """fsspec's class for the URL. Raises InputError with the command that installs it."""
    import fsspec

    scheme = scheme_of(url)
    try:
        return fsspec.get_filesystem_class(scheme)
    except ValueError:
        raise InputError(f"fsspec knows no {scheme}:// URLs.") from None
    except ImportError as error:
        from importlib.metadata import metadata

        extra = {"az": "abfs", "gs": "gcs"}.get(scheme, scheme)
        if is_on_s3(url) or is_on_the_web(url):
            advice = f"Install it with: {_INSTALL}"
        elif extra in metadata("fsspec").get_all("Provides-Extra", ()):
            advice = f"Install it with: pip install 'fsspec[{extra}]'"
        else:
            advice = first_line(error)
        raise InputError(f"{scheme}:// URLs need a package that is not installed. {advice}") from None


def requests_at_once(url: str) -> int:
    with suppress(InputError):
        if require_driver(url).async_impl:
            return _AT_ONCE
    return _AT_ONCE_WITH_SESSIONS


def list_folder(url: str) -> list[Listed]:
    """All that a folder holds, or an OSError: never a part of it."""

    def call(system: Any, path: str) -> list[Listed]:
        system.invalidate_cache()
        if is_on_the_web(url):
            return list(_links(system.ls(f"{path}/", detail=False), path))
        try:
            found = system.ls(path, detail=True)
        except FileNotFoundError as error:
            if is_on_s3(url) and not error.__cause__:  # s3fs's word for a whole listing with no key
                return []
            raise
        if [(each["name"].strip("/"), each["type"]) for each in found] == [(path.strip("/"), "file")]:
            is_marker = found[0]["name"].endswith("/")  # an object store's stand-in for an empty folder
            if not is_marker:
                raise NotADirectoryError
        return list(_children(found, path))

    return _request(url, call)


def status_of(url: str) -> Status:
    def call(system: Any, path: str) -> Status:
        system.invalidate_cache()
        try:
            found = system.info(path)
        except FileNotFoundError as error:
            if is_on_the_web(url) and error.__cause__:  # fsspec calls every failure there a missing file
                raise error.__cause__ from None
            raise
        if found["type"] == "directory":
            raise IsADirectoryError
        if found.get("size") is None:
            found["size"] = len(system.cat_file(path))
        return _status(found)

    return _request(url, call)


def read_range(url: str, start: int, end: int, size: int | None = None) -> bytes:
    """The bytes from `start` up to `end` of a file of this size. A plain web server sends all of them."""

    def call(system: Any, path: str) -> bytes:
        # An open end shows a file that has grown. With no start, s3fs would first ask for the size.
        try:
            return bytes(system.cat_file(path, start=start, end=None if end == size else end))
        except Exception as error:
            if http_status(error) == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # the file ends before it
                return b""
            raise

    return _request(url, call)


def _children(found: list[dict[str, Any]], folder: str) -> Iterator[Listed]:
    folder = folder.strip("/")
    for each in found:
        is_folder = each["type"] == "directory"
        path = each["name"].lstrip("/")
        if is_folder and path == f"{folder}/" and "Key" in each:  # of keys with two slashes in a row
            yield Listed("", True, None)
        elif path.rstrip("/") != folder and (is_folder or not path.endswith("/")):
            is_described = each["type"] == "file" and each.get("size") is not None
            yield Listed(
                path.rstrip("/").rpartition("/")[2], is_folder, _status(each) if is_described else None
            )


def _links(links: list[str], folder: str) -> Iterator[Listed]:
    """Those links of an index page that lead to its own files and subfolders."""
    names = {link.removeprefix(f"{folder}/").removeprefix("./") for link in links}
    for name in names:
        if re.fullmatch(r"[^/?#:]+/?", name) and f"{name}/" not in names:
            yield Listed(name.rstrip("/"), name.endswith("/"), None)


def _status(found: dict[str, Any]) -> Status:
    time = next(filter(None, map(found.get, _TIME_FIELDS)), None)
    version = next(filter(None, map(found.get, _VERSION_FIELDS)), None)
    return Status(int(found["size"]), _nanoseconds(time), etag=str(version).strip('"') if version else None)


def _nanoseconds(time: object) -> int:
    """In whole seconds, on which a listing and a single look at the file agree. 0 if there is no time."""
    if isinstance(time, str):
        from email.utils import parsedate_to_datetime  # slow to load

        text = time
        for parse in (_ftp_time, datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError):
                time = parse(text)
                break
    if isinstance(time, datetime):
        time = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return int(time) * 10**9 if isinstance(time, int | float) else 0


def _ftp_time(text: str) -> datetime:
    return datetime.strptime(text.partition(".")[0], "%Y%m%d%H%M%S")


def _request(url: str, call: Callable[[Any, str], T]) -> T:
    import tenacity

    try:
        driver = require_driver(url)
    except InputError as error:
        raise OSError(errno.ENOTSUP, error.cause) from None

    def attempt() -> T:
        try:
            return call(*_connect(driver, url))
        except Exception as error:
            failure = as_os_error(error, url)
        if isinstance(failure, Unreachable) and not driver.async_impl:
            driver.clear_instance_cache()  # its session may have ended
        raise failure  # outside the handler, as the library's own error may show a credential

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unreachable),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(FIRST_PAUSE_SECONDS) + tenacity.wait_random(0, FIRST_PAUSE_SECONDS),
        reraise=True,
    )(attempt)


def _connect(driver: Any, url: str) -> tuple[Any, str]:
    """The file system, which fsspec keeps for the next call, and the path on it.

    Only the origin is parsed, so no sign in a file's name can lead to another place.
    """
    import fsspec

    origin, scheme = origin_of(url), scheme_of(url)
    own: dict[str, Any]  # the user's settings win
    options = driver._get_kwargs_from_urls(origin)
    if driver.async_impl:
        options["use_listings_cache"] = False
    if is_on_s3(url):
        own = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 4 * _AT_ONCE}
        options["config_kwargs"] = own | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    if is_on_the_web(url):
        import aiohttp

        own = {"timeout": aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)}
        options["client_kwargs"] = own | fsspec.config.conf.get(scheme, {}).get("client_kwargs", {})
    system = driver(**options)
    if is_on_s3(url):
        system.retries = 1  # three layers of retries would multiply
    path = driver._strip_protocol(origin).rstrip("/") + url.removeprefix(origin)
    return system, path or "/"
