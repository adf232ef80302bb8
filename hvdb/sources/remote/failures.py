"""Turning any library's error into an OSError that says whether to try again, and holds no secret."""

import errno
import os
import re
from collections.abc import Iterator
from typing import Any

from hvdb.errors import first_line
from hvdb.sources.remote.urls import scheme_of, without_secrets

FAILURES_OF_AN_OUTAGE = 16  # in a row, each after all its attempts

_SECRET_NAME = re.compile("key|secret|token|passw|credential|connection_string", re.IGNORECASE)
_SET_UP_WRONGLY = re.compile(
    r"ProfileNotFound|(ParamValidation|PartialCredentials|ConfigParse|\w*SSO\w*)Error"
)
_SIGNED = re.compile(r"\b(Credential|Signature|sig)=[^\s,&]+")


class Unreachable(OSError):
    """The server gave no answer, or an error that should pass."""


def as_os_error(error: Exception, url: str) -> OSError:
    kind, status = type(error).__name__, http_status(error)
    if kind == "NoCredentialsError":
        return PermissionError(
            errno.EACCES,
            "no credentials were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. "
            "For a public bucket, set FSSPEC_S3_ANON=true",
        )
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if isinstance(error, NotADirectoryError):
        return NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    if isinstance(error, IsADirectoryError):
        return IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    reason = _redacted(error, scheme_of(url))
    if isinstance(error, PermissionError) or status in (401, 403) or _is_refused_login(kind):
        if reason == "Forbidden":  # the answer to a HEAD request has no text
            reason = "the credentials are wrong, or do not allow it"
        return PermissionError(errno.EACCES, f"access was refused: {reason}")
    is_mistake = isinstance(error, ValueError | TypeError) or _SET_UP_WRONGLY.fullmatch(kind)
    if is_mistake or (status and 400 <= status < 500 and status not in (408, 429)):
        return OSError(errno.EINVAL, reason)
    return Unreachable(errno.EIO, f"still failing after several tries: {reason}")


def _is_refused_login(kind: str) -> bool:
    """Trying a wrong password again could lock the account. The names are FTP's, Google's and others'."""
    return kind in ("error_perm", "RefreshError", "DefaultCredentialsError") or "Authentication" in kind


def http_status(error: Exception) -> int | None:
    """s3fs has it on the error of botocore's that it translated, and aiohttp, Azure and gcsfs on theirs."""
    response = getattr(error.__cause__, "response", None)
    if isinstance(response, dict):
        return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
    if isinstance(error, OSError) and str(error).startswith("Forbidden: "):  # all that gcsfs says of a 403
        return 403
    statuses = (getattr(error, name, None) for name in ("status", "status_code", "code"))
    return next((status for status in statuses if isinstance(status, int)), None)


def _redacted(error: Exception, scheme: str) -> str:
    """Servers and libraries repeat the keys that they were given."""
    import fsspec

    text = (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
    settings = {**os.environ, **fsspec.config.conf.get(scheme, {})}
    for secret in sorted(_secrets(settings), key=len, reverse=True):
        text = text.replace(secret, "…")
    return first_line(Exception(_SIGNED.sub(r"\1=…", without_secrets(text)))).rstrip(".")


def _secrets(settings: dict[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value.strip()) > 5 and _SECRET_NAME.search(name):
            yield value.strip()
