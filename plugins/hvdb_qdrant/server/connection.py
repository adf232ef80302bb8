"""Calls to a Qdrant server: retried while a failure may pass, and explained when it does not."""

import os
import re
import shlex
import ssl
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

import grpc
import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from hvdb.errors import InputError, Remedy, StoreError, first_line
from hvdb.files import require_file
from hvdb.ports import Connection
from hvdb.progress import log

P = ParamSpec("P")
R = TypeVar("R")

_ATTEMPTS = 5
_KEEP_ALIVE = 3  # seconds; the server closes an idle connection after 5
# Compressing 200 vectors takes the server as long as finding them. And it sends a compressed answer in
# pieces, which on a connection that is kept alive can wait 40 ms for TCP's delayed acknowledgement.
_UNCOMPRESSED = {"Accept-Encoding": "identity"}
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
# Of TLS's failures, only these will come again. A connection that is cut midway is an "SSL" error too.
_UNTRUSTED = re.compile("CERTIFICATE_VERIFY_FAILED|Hostname Verification")
_NOT_TLS = re.compile("WRONG_VERSION_NUMBER|record layer failure")
_UNINDEXED = re.compile(r'Index required but not found for "(.+)" of one of the following types')
_backoff = wait_exponential(multiplier=0.25, max=8) + wait_random(0, 0.25)


class ServerError(StoreError):
    def __init__(self, message: str, status: int, retry_after: float = 0, *remedies: Remedy) -> None:
        super().__init__(message, *remedies)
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
        self.has_default_key = self._is_ours and connection.api_key is None and bool(self._key)
        self._lacks_port = isinstance(db, str) and urlsplit(db).port is None
        self.timeout: int = options["timeout"] or connection.timeout
        # Local mode is not safe from several threads. A real client is.
        self._turn: AbstractContextManager[object] = threading.RLock() if self.is_local else nullcontext()

    @cached_property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self(self.client.info).version)[:2]))

    def close(self) -> None:
        if self._is_ours:
            self.client.close()

    def __call__(self, method: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        def attempt() -> R:
            try:
                with self._turn:
                    result = method(*args, **kwargs)
            except (ApiException, QdrantException, grpc.RpcError, ValueError) as error:
                raise self._explain(error) from None  # the cause may quote the request's headers
            if _is_unfinished(result):
                raise self._error(408, "a write was still waiting its turn when the time was up")
            return result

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
        if isinstance(error, UnexpectedResponse):
            return self._error(error.status_code or 400, _server_message(error))
        if isinstance(error, ResourceExhaustedResponse):
            return self._error(429, first_line(error), min(error.retry_after_s, 60))
        if isinstance(error, ResponseHandlingException):
            is_unreadable = isinstance(error.source, ValueError)
            return self._error(400 if is_unreadable else _UNREACHABLE, first_line(error.source))
        if isinstance(error, grpc.RpcError):
            return self._error(_HTTP_STATUS_OF_GRPC.get(error.code().name, 400), str(error.details())[:400])
        is_missing = re.fullmatch("Collection .* not found", first_line(error))  # in local mode
        return self._error(404 if is_missing else 400, first_line(error))

    def _error(self, status: int, detail: str, retry_after: float = 0) -> ServerError:
        verb = {_UNREACHABLE: "cannot be reached", 408: "took too long"}.get(status, "refused the request")
        message = f"Qdrant at {self.location} {verb}: {detail}\n{self._advice(status, detail)}".strip()
        if _UNTRUSTED.search(detail) or _NOT_TLS.search(detail):
            status = 400
        remedies = []
        if unindexed := _UNINDEXED.search(detail):
            field = unindexed[1].replace('"', "").replace("[]", "")
            message = (
                f"Qdrant at {self.location} is in strict mode, and no index serves this filter on {field!r}."
            )
            command = f"`hvdb collection index {shlex.quote(field)}`"
            remedies = [Remedy("Make one with {}.", command, f"index_fields({field!r})")]
        message = message.replace(self._key, "***") if self._key else message
        return ServerError(message, status, retry_after, *remedies)

    def _advice(self, status: int, detail: str) -> str:
        if _UNTRUSTED.search(detail):
            return "For a private certificate, set HVDB_CA_FILE."
        if _NOT_TLS.search(detail):
            return "This port does not speak TLS. Try http:// in the URL."
        if "Access to collection" in detail:
            return "Name a collection that QDRANT_API_KEY covers. An alias counts as a name of its own."
        if status in (401, 403):
            return (
                "Set QDRANT_API_KEY to a key that allows this; a read-only one can only search. "
                "A copy between two servers takes the destination's key from HVDB_TO_API_KEY."
            )
        if status == 413 or "larger than allowed" in detail:
            return "Lower HVDB_BATCH_SIZE, narrow the filter, or raise the server's max_request_size_mb."
        if status == 408:
            return "Raise HVDB_TIMEOUT, then run the command again: it goes on where it stopped."
        if status == _UNREACHABLE and self._lacks_port:
            return "The URL names no port, so 6333 was tried. Behind a proxy, add :443 (or :80 for http)."
        if status in _TRANSIENT:
            return "Check that it is running, then run the command again: it goes on where it stopped."
        return ""


def _is_unfinished(result: object) -> bool:
    """A write that runs out of time is answered with 200, and may not be readable yet."""
    return any(
        isinstance(each, models.UpdateResult) and each.status == models.UpdateStatus.WAIT_TIMEOUT
        for each in (result if isinstance(result, list) else [result])
    )


def _connect(url: str, connection: Connection) -> QdrantClient:
    given = os.environ.get("QDRANT_API_KEY", "") if connection.api_key is None else connection.api_key
    key = given.strip() or None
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
                cloud_inference=True,  # or it searches each request for texts to embed; hvdb sends none
                limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE),
                headers=None if connection.grpc_port else _UNCOMPRESSED,
                **tls,
            )
    except (ValueError, ssl.SSLError) as error:
        raise InputError(f"Cannot use this database URL: {first_line(error)}.") from None


def _server_message(error: UnexpectedResponse) -> str:
    try:
        return str(error.structured()["status"]["error"])[:300]
    except (ValueError, KeyError, TypeError):
        return f"{error.status_code} {error.reason_phrase}"
