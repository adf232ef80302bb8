"""Calls to a Qdrant server: retried while a failure may pass, and explained when it does not."""

import os
import ssl
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

import grpc
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from hvdb.errors import InputError, StoreError, first_line
from hvdb.files import require_file
from hvdb.ports import Connection
from hvdb.progress import log

P = ParamSpec("P")
R = TypeVar("R")

_ATTEMPTS = 5
_UNREACHABLE = 0
_TRANSIENT = {_UNREACHABLE, 408, 429, 500, 502, 503, 504}
_HTTP_STATUS_OF_GRPC = {
    "UNAVAILABLE": _UNREACHABLE,
    "DEADLINE_EXCEEDED": 408,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
}
_backoff = wait_exponential(multiplier=0.25, max=8) + wait_random(0, 0.25)


class ServerError(StoreError):
    def __init__(self, message: str, status: int, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Server:
    """Every write that hvdb makes can be repeated, so every call may be retried."""

    def __init__(self, db: object, connection: Connection) -> None:
        self._is_ours = isinstance(db, str)
        if not isinstance(db, str | QdrantClient):
            raise InputError(f"A database is a folder, a URL or a QdrantClient, not a {type(db).__name__}.")
        self.client = _connect(db, connection) if isinstance(db, str) else db
        options = self.client.init_options
        self.is_local = options["location"] == ":memory:" or options["path"] is not None
        address = options["url"] or options["host"] or options["path"] or options["location"] or "localhost"
        self.location = str(address).rpartition("@")[2].partition("?")[0]
        self._key = options["api_key"]
        # Local mode is not safe from several threads. A real client is.
        self._turn: AbstractContextManager[object] = threading.RLock() if self.is_local else nullcontext()

    def close(self) -> None:
        if self._is_ours:
            self.client.close()

    def __call__(self, method: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        def attempt() -> R:
            try:
                with self._turn:
                    return method(*args, **kwargs)
            except (ApiException, QdrantException, grpc.RpcError, ValueError) as error:
                raise self._explain(error) from None  # the cause may quote the request's headers

        retrying = Retrying(
            retry=retry_if_exception(
                lambda error: isinstance(error, ServerError) and error.status in _TRANSIENT
            ),
            wait=lambda state: max(
                _backoff(state), getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
            ),
            stop=stop_after_attempt(_ATTEMPTS),
            reraise=True,
        )
        return retrying(attempt)

    def _explain(self, error: Any) -> ServerError:
        status, detail, retry_after = 400, first_line(error), 0
        if isinstance(error, UnexpectedResponse):
            status, detail = error.status_code or 400, _server_message(error)
        elif isinstance(error, ResourceExhaustedResponse):
            status, retry_after = 429, min(error.retry_after_s, 60)
        elif isinstance(error, ResponseHandlingException):
            detail = first_line(error.source)
            status = 400 if isinstance(error.source, ValueError) or "SSL" in detail else _UNREACHABLE
        elif isinstance(error, grpc.RpcError):
            status, detail = _HTTP_STATUS_OF_GRPC.get(error.code().name, 400), str(error.details())[:300]
        if status in (401, 403):
            advice = "Set QDRANT_API_KEY to a key that allows this; a read-only one can only search."
        elif status in _TRANSIENT:
            advice = "Check that it is running, then run the command again: it goes on where it stopped."
        else:
            advice = "For a private certificate, set HVDB_CA_FILE." if "SSL" in detail else ""
        verb = "cannot be reached" if status == _UNREACHABLE else "refused the request"
        message = f"Qdrant at {self.location} {verb}: {detail}\n{advice}".strip()
        return ServerError(message.replace(self._key, "***") if self._key else message, status, retry_after)


def _connect(url: str, connection: Connection) -> QdrantClient:
    key = (connection.api_key or os.environ.get("QDRANT_API_KEY", "")).strip() or None
    if key and not (key.isascii() and key.isprintable()):
        raise InputError("The API key holds characters that cannot be sent. Copy it again.")
    tls: dict[str, Any] = {}
    try:
        address = urlsplit(url)
        if address.username or address.query or not address.hostname:
            raise ValueError("give a host, and put a key in QDRANT_API_KEY and not in the URL")
        if connection.ca_file and connection.grpc_port:
            tls["grpc_options"] = {"root_certificates": Path(require_file(connection.ca_file)).read_bytes()}
        if connection.ca_file:
            tls["verify"] = ssl.create_default_context(cafile=require_file(connection.ca_file))
        if key and address.scheme == "http" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
            log.warning("The API key travels unencrypted. Use an https:// URL.")
        with warnings.catch_warnings(action="ignore"):
            return QdrantClient(
                url=url.rstrip("/"),
                api_key=key,
                prefer_grpc=connection.grpc_port is not None,
                grpc_port=connection.grpc_port or 6334,
                timeout=connection.timeout,  # gRPC's own default is 5 s
                check_compatibility=False,
                **tls,
            )
    except (ValueError, ssl.SSLError) as error:
        raise InputError(f"Cannot use this database URL: {first_line(error)}.") from None


def _server_message(error: UnexpectedResponse) -> str:
    try:
        return str(error.structured()["status"]["error"])[:300]
    except (ValueError, KeyError, TypeError):
        return f"{error.status_code} {error.reason_phrase}"
