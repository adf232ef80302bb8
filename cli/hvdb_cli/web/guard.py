"""Who may talk to the server. A page on another site must be able to neither read nor write."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote, unquote_plus, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hvdb.errors import InputError
from hvdb_cli.web.answers import refusal
from hvdb_cli.web.limits import HEALTH_PATH

UPLOAD_PATH = "/api/uploads"
MAX_UPLOAD_BYTES = 100 << 20
MAX_JSON_BYTES = 1 << 20
_COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers allow
_BEFORE_SIGNING_IN = ("/", "/style.css", "/icon.svg")  # the form that asks for the token, and its looks
_ORIGIN = re.compile(r"https?://[a-z0-9.:\[\]-]+")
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
    allowed_origins: Sequence[str] = ()  # other sites whose pages may call the API

    def __post_init__(self) -> None:
        if not _is_loopback(self.host) and not self.token:
            raise InputError(f"Others can reach {self.host}, so it needs a token. Leave out --no-token.")
        if odd := [each for each in self.allowed_origins if not _ORIGIN.fullmatch(each)]:
            raise InputError(f"An origin is like https://shop.example, with no path. {odd[0]!r} is not.")

    def guarding(self, app: ASGIApp) -> ASGIApp:
        """The application behind these checks. As plain ASGI, which costs a request next to nothing."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            response = None
            if scope["type"] == "http":
                request = Request(scope, receive)
                response = self._refusal(request) or await self._sign_in(request)
            await (response or app)(scope, receive, with_headers)

        return guarded

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        # A foreign name that resolves to this machine would make another site's page same-origin.
        if not self._is_own_name(headers.get("host", "")):
            return refusal(400, "This host name is not allowed. Start the server with --allow-host NAME.")
        if request.url.path not in (*_BEFORE_SIGNING_IN, HEALTH_PATH) and not self._is_admitted(request):
            return _unauthorised()
        is_read = request.method in ("GET", "HEAD")
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if "origin" in headers and headers["origin"].partition("://")[2] != headers["host"]:
            is_foreign = True
        if headers.get("origin") in self.allowed_origins:
            is_foreign = False
        if is_foreign and (not is_read or request.url.path.startswith("/api/")):
            return refusal(403, "Requests from other sites are refused.")
        if "transfer-encoding" in headers:
            return refusal(411, "Send the body with a Content-Length.")
        limit = MAX_UPLOAD_BYTES if request.url.path == UPLOAD_PATH else MAX_JSON_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return refusal(413, f"This is larger than the limit of {limit >> 20} MB.")
        return None

    def _is_admitted(self, request: Request) -> bool:
        if not self.token:
            return True
        name, value = _cookie(self.token)
        header = request.headers.get("authorization", "")
        as_sent = header.encode("latin-1").decode(errors="replace")  # curl sends UTF-8
        has_header = any(_matches(each, f"Bearer {self.token}") for each in (header, as_sent))
        return has_header or _matches(request.cookies.get(name, ""), value)

    async def _sign_in(self, request: Request) -> Response | None:
        """At the page's own address: take the token from the form or the URL, or else ask for it."""
        if not self.token or request.url.path != "/":
            return None
        pairs = request.url.query.split("&")
        in_url = [pair.removeprefix("token=") for pair in pairs if pair.startswith("token=")]
        # Typed or pasted into an address, a + or a % is often meant as itself.
        given = [read(each) for each in in_url for read in (unquote_plus, unquote, str)]
        if request.method == "POST":
            typed = parse_qs((await request.body()).decode(errors="replace")).get("token", [])
            given += [*typed, *map(str.strip, typed)]
        if any(_matches(each, self.token) for each in given):
            search = "&".join(pair for pair in pairs if not pair.startswith("token="))
            response = RedirectResponse(f"/?{search}" if search else "/", 303)  # keeps it out of bookmarks
            name, value = _cookie(self.token)
            response.set_cookie(name, value, _COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        if self._is_admitted(request):
            return None
        if "text/html" not in request.headers.get("accept", ""):
            return _unauthorised()
        form = Path(__file__).with_name("sign_in.html").read_text(encoding="utf-8")
        return HTMLResponse(form.replace('"alert" hidden', '"alert"') if given else form, 401)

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


def _cookie(token: str) -> tuple[str, str]:
    """Its name and value. Cookies know no ports, so two servers on one host need two names."""
    name, value = (hmac.new(token.encode(), use, "sha256").hexdigest() for use in (b"name", b"cookie"))
    return f"hvdb_{name[:8]}", value


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _unauthorised() -> Response:
    return refusal(
        401,
        "Open /?token=YOUR_TOKEN once, or send Authorization: Bearer YOUR_TOKEN.",
        "The server wants its token. Reload the page to enter it.",
    )
