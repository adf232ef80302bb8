"""Who may talk to the server. A page on another site must be able to neither read nor write."""

import hmac
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from hvdb.errors import InputError

UPLOAD_PATH = "/api/uploads"
MAX_UPLOAD_BYTES = 100 << 20
MAX_JSON_BYTES = 1 << 20
_COOKIE = "hvdb_token"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None
    allowed_hosts: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not _is_loopback(self.host) and not self.token:
            raise InputError(f"Others can reach {self.host}. Set a secret with --token or HVDB_TOKEN.")

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._intercept(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _intercept(self, request: Request) -> Response | None:
        headers = request.headers
        # A foreign name that resolves to this machine would make another site's page same-origin.
        if not self._is_own_name(headers.get("host", "")):
            return _refusal(400, "This host name is not allowed. Start the server with --allow-host NAME.")
        if self.token:
            if request.url.path == "/" and _matches(request.query_params.get("token"), self.token):
                response = RedirectResponse("/", 303)  # keeps the token out of bookmarks
                response.set_cookie(_COOKIE, _pass(self.token), httponly=True, samesite="lax")
                return response
            has_header = _matches(headers.get("authorization"), f"Bearer {self.token}")
            if not (has_header or _matches(request.cookies.get(_COOKIE), _pass(self.token))):
                return _refusal(
                    401, "Open /?token=YOUR_TOKEN once, or send Authorization: Bearer YOUR_TOKEN."
                )
        is_read = request.method in ("GET", "HEAD")
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if "origin" in headers and headers["origin"].partition("://")[2] != headers["host"]:
            is_foreign = True
        if is_foreign and (not is_read or request.url.path.startswith("/api/")):
            return _refusal(403, "Requests from other sites are refused.")
        if "transfer-encoding" in headers:
            return _refusal(411, "Send the body with a Content-Length.")
        limit = MAX_UPLOAD_BYTES if request.url.path == UPLOAD_PATH else MAX_JSON_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return _refusal(413, f"This is larger than the limit of {limit >> 20} MB.")
        return None

    def _is_own_name(self, header: str) -> bool:
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if _is_loopback(name) or name in (each.lower() for each in self.allowed_hosts):
            return True
        own_names = (self.host.lower(), socket.gethostname().lower())
        return not _is_loopback(self.host) and (name in own_names or _address(name) is not None)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _pass(token: str) -> str:
    return hmac.new(token.encode(), b"cookie", "sha256").hexdigest()


def _matches(given: str | None, secret: str) -> bool:
    return given is not None and hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
