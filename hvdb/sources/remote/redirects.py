"""A web server's redirect is followed only to a place that may be fetched. This needs aiohttp."""

import errno

import aiohttp
from yarl import URL

from hvdb.sources.remote.allowed import allowed_file, is_allowed


async def _check(_session: object, _context: object, redirect: aiohttp.TraceRequestRedirectParams) -> None:
    headers = redirect.response.headers
    target = _place(redirect.url.join(URL(headers.get("Location") or headers.get("URI") or "")))
    spellings = [target]
    if target.scheme == "https" and target.is_default_port():  # a move to TLS leads to the same place
        spellings.append(target.with_port(None).with_scheme("http"))
    source = _text(_place(redirect.url))
    if not any(each == source or is_allowed(each) for each in map(_text, spellings)):
        redirect.response.close()
        raise PermissionError(
            errno.EACCES,
            f"it redirects to {target}, which is not among the places that you have ingested. "
            f"To allow it, add its folder to {allowed_file()}",
        )


def _place(url: URL) -> URL:
    return (url.with_user(None) if url.host else url).with_query(None).with_fragment(None)


def _text(place: URL) -> str:
    return str(place).rstrip("/")


# One for all sessions: fsspec keeps a file system only while its settings stay the same.
GUARD = aiohttp.TraceConfig()
GUARD.on_request_redirect.append(_check)
