"""The parts of a URL, and keeping credentials out of what is stored or shown."""

import re
from collections.abc import Iterator

from hvdb.errors import InputError
from hvdb.text import without_signatures

_WEB = ("http", "https")
_WITH_USER_NAMES = ("ftp", "sftp", "ssh", "smb", "hdfs", "webhdfs", "abfs", "abfss", "az")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
_CHAINED = re.compile(r"^[\w+.-]+::|::[\w+.-]+://|^(zip|tar|libarchive)://")
_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s]*:(?!\d+/)\S*)@")


def scheme_of(url: str) -> str:
    return url.partition("://")[0]


def is_on_s3(url: str) -> bool:
    return scheme_of(url) in ("s3", "s3a")


def is_on_the_web(url: str) -> bool:
    return scheme_of(url) in _WEB


def origin_of(url: str) -> str:
    """The scheme with the host or the bucket."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0]}"


def parent_of(url: str) -> str | None:
    return None if url == origin_of(url) else url.rpartition("/")[0]


def name_of(url: str) -> str:
    return url.rpartition("/")[2]


def ancestry(url: str) -> Iterator[str]:
    """The URL, and then each folder above it."""
    current: str | None = url
    while current:
        yield current
        current = parent_of(current)


def without_secrets(text: str) -> str:
    """The text with no login in any of its URLs, and no query, which may be a signature."""
    return without_signatures(_LOGIN.sub("", text))


def require_plain(url: str) -> None:
    """Refuse a URL that chains file systems, lacks its host or holds a login. No message repeats it."""
    scheme = scheme_of(url)
    if _CHAINED.search(url):
        raise InputError(
            "hvdb reads no archives and no chained URLs (with ::). Name the files' own place, or unpack them."
        )
    if origin_of(url) == f"{scheme}://" and (scheme != "hdfs" or url == "hdfs://"):  # it has a default host
        raise InputError(f"The URL has no bucket or host after {scheme}://.")
    user, _, host = origin_of(url).partition("://")[2].rpartition("@")
    has_login = ":" in user or (user and scheme not in _WITH_USER_NAMES)
    if has_login or not _HOST_AND_PORT.fullmatch(host):  # a password may hold a slash
        if is_on_s3(url):
            advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        elif scheme in _WITH_USER_NAMES:
            advice = f"Set FSSPEC_{scheme.upper()}_PASSWORD, or give it in fsspec's configuration."
        else:
            advice = "Give it in fsspec's configuration."
        raise InputError(f"A URL must hold no key or password, as it would be stored and shown. {advice}")


def require_storable(url: str) -> None:
    """Refuse a URL that cannot be the start of the paths that are stored."""
    require_plain(url)
    if is_on_the_web(url) and re.search("[?#]", url):
        raise InputError(
            f"{without_secrets(url)} has a ? or #, which may hold a signature and would be stored. "
            "Give the URL without it."
        )
    if not url.isprintable() or {".", ".."} & set(url.split("/")):
        raise InputError(f"{url!r} has a part that is . or .., or a sign that cannot be printed.")
