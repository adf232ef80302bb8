"""The three calls that hvdb makes on a remote file system, with retries."""

import errno
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

from hvdb.errors import InputError, first_line
from hvdb.files import Status
from hvdb.sources.remote.failures import Unreachable, as_os_error, http_status
from hvdb.sources.remote.urls import is_on_s3, is_on_the_web, origin_of, parent_of, scheme_of

T = TypeVar("T")

_INSTALL = "pip install 'hvdb[remote]'"
ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.25  # each further one is twice as long

_AT_ONCE = 16
_AT_ONCE_WITH_SESSIONS = 4  # FTP and SFTP log in for each thread, and servers limit that
_SILENT_SECONDS = 30
_TIME_FIELDS = ("LastModified", "mtime", "last_modified", "updated", "modify", "modified", "Last-Modified")
_VERSION_FIELDS = ("ETag", "etag", "blob_id")


class FolderContents(NamedTuple):
    folders: set[str]
    files: dict[str, Status | None]  # by name; None where the listing gives no status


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


def list_folder(url: str) -> FolderContents:
    """All that a folder holds, or an OSError: never a part of it."""
    if url.endswith("/") and parent_of(url):
        raise OSError(errno.EINVAL, "a folder with no name, from two slashes in a row")

    def call(system: Any, path: str) -> FolderContents:
        system.invalidate_cache()
        if is_on_the_web(url):
            return _index_page(system, path)
        try:
            found = system.ls(path, detail=True)
        except FileNotFoundError as error:
            if is_on_s3(url) and not error.__cause__:  # s3fs's word for a whole listing with no key
                return FolderContents(set(), {})
            raise
        if [(each["name"].strip("/"), each["type"]) for each in found] == [(path.strip("/"), "file")]:
            is_marker = found[0]["name"].endswith("/")  # an object store's stand-in for an empty folder
            if not is_marker:
                raise NotADirectoryError
        return _children(found, path)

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


def _children(found: list[dict[str, Any]], folder: str) -> FolderContents:
    folder, contents = folder.strip("/"), FolderContents(set(), {})
    for each in found:
        path = each["name"].lstrip("/")
        name = path.rstrip("/").rpartition("/")[2]
        is_itself = path.rstrip("/") == folder
        if each["type"] == "directory":
            if not is_itself:
                contents.folders.add(name)
            elif path == f"{folder}/" and "Key" in each:  # of keys with two slashes in a row
                contents.folders.add("")
        elif not (is_itself or path.endswith("/")):
            is_described = each["type"] == "file" and each.get("size") is not None
            contents.files[name] = _status(each) if is_described else None
    return contents


def _index_page(system: Any, folder: str) -> FolderContents:
    from hvdb.sources.remote.index_pages import names_on_page  # it loads fsspec

    names = names_on_page(system, folder)
    folders = {name.rstrip("/") for name in names if name.endswith("/")}
    return FolderContents(folders, dict.fromkeys({name for name in names if "/" not in name} - folders))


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
    """Make the call, and try again after a failure that may pass.

    The libraries' own retries will not do. fsspec has none for HTTP, FTP or SFTP. s3fs gives up on a 408 at
    once and on a 503 within a second, yet asks fifteen times for a listing that breaks off.
    """
    import tenacity

    try:
        driver = require_driver(url)
    except InputError as error:
        raise OSError(errno.ENOTSUP, error.cause) from None

    def attempt() -> T:
        try:
            return call(*_connect(url, is_async=driver.async_impl))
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


def _connect(url: str, *, is_async: bool) -> tuple[Any, str]:
    """The file system, which fsspec keeps for the next call, and the path on it."""
    import fsspec

    if is_on_the_web(url):  # `url_to_fs` would take the :: of an IPv6 address for a chain of file systems
        import aiohttp

        from hvdb.sources.remote.redirects import GUARD

        timeout = aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        scheme = scheme_of(url)
        client: dict[str, Any] = {"timeout": timeout} | _user_settings(scheme, "client_kwargs")
        client["trace_configs"] = [*client.get("trace_configs", ()), GUARD]
        return fsspec.filesystem(scheme, use_listings_cache=False, client_kwargs=client), url

    options: dict[str, Any] = {"use_listings_cache": False} if is_async else {}
    if is_on_s3(url):
        own = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 4 * _AT_ONCE}
        options["config_kwargs"] = own | _user_settings("s3", "config_kwargs")
    # Only the origin is parsed, so no sign in a file's name can lead to another place.
    origin = origin_of(url)
    system, root = fsspec.url_to_fs(origin, **options)
    if is_on_s3(url):
        system.retries = 1  # its retries, botocore's and those of `_request` would multiply
    return system, (root.rstrip("/") + url.removeprefix(origin)) or "/"


def _user_settings(scheme: str, name: str) -> dict[str, Any]:
    """fsspec would drop the user's whole group of settings in favour of the one that hvdb passes."""
    import fsspec

    return dict(fsspec.config.conf.get(scheme, {}).get(name, {}))
