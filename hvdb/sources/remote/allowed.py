"""The URLs that may be fetched: those that the user has named, and what lies under them.

A collection can come from anyone, and so can its paths and its list of folders. So the list of what the user
has ingested is kept with the user's settings, and not in a collection.
"""

import errno
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from hvdb.errors import first_line
from hvdb.files import PRIVATE_FOLDER, absolute, config_root, is_url
from hvdb.progress import log
from hvdb.sources.remote.urls import ancestry, origin_of

_WAY_UP = re.compile(r"[/\\]\.\.([/\\;?#]|$)")
_DROPPED_BY_PARSERS = dict.fromkeys(b"\t\r\n")

_named: set[str] = set()


def allow(url: str) -> None:
    """Let this process fetch a URL that its user has named."""
    _named.add(url)


def remember(urls: list[str]) -> None:
    """Let all of the user's later commands fetch what has been ingested."""
    remembered = _remembered()
    new = [url for url in urls if remembered.isdisjoint(ancestry(url))]
    if not new:
        return
    file = allowed_file()
    try:
        file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with file.open("a", encoding="utf-8") as stream:  # an editor may have left the last line open
            stream.write("".join(f"\n{url}" for url in new) + "\n")
    except OSError as error:
        log.warning(
            "Later commands will not fetch from %s, as %s cannot be written: %s. "
            "HVDB_CONFIG names another folder.",
            new[0],
            file,
            first_line(error),
        )


def is_allowed(url: str) -> bool:
    if url in _named:
        return True
    if _WAY_UP.search(unquote(unquote(url)).translate(_DROPPED_BY_PARSERS)):
        return False
    places = list(ancestry(url))
    return not (_named.isdisjoint(places) and _remembered().isdisjoint(places))


def require_allowed(url: str) -> None:
    if not is_allowed(url):
        raise PermissionError(
            errno.EACCES,
            f"hvdb fetches only from places that you have ingested, and this one on {origin_of(url)} is not "
            f"among them. Ingest its folder, or add that URL to {allowed_file()}",
        )


def allowed_file() -> Path:
    return config_root() / "allowed-urls.txt"


def _remembered() -> frozenset[str]:
    file = allowed_file()
    with suppress(OSError):
        status = file.stat()
        return _read(file, status.st_size, status.st_mtime_ns)
    return frozenset()


@lru_cache(maxsize=1)
def _read(file: Path, size: int, mtime_ns: int) -> frozenset[str]:
    lines = file.read_text("utf-8-sig", errors="replace").splitlines()
    spellings = (each for line in lines for each in (line, line.strip()))  # a name may end in a space
    return frozenset(absolute(each) for each in spellings if is_url(each))
