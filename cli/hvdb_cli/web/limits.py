"""What a server that faces strangers allows: only reading, and only so much at once."""

from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

import hvdb
from hvdb_cli.web.answers import refusal, showcase

HEALTH_PATH = "/health"
MAX_WAITING = 64
_LOOKING = ("count", "facet", "groups", "image", "parts", "point", "points", "words")
_READ_ONLY = {
    *(("GET", f"/api/{name}") for name in _LOOKING),
    *(("GET", path) for path in (HEALTH_PATH, "/openapi.json")),
    *(("POST", f"/api/{name}") for name in ("search", "uploads")),
}


def read_only(app: ASGIApp, view: hvdb.Showcase) -> ASGIApp:
    """A list of what is allowed, so that a new route is closed until someone opens it."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        showcase.set(view)
        if scope["type"] == "http" and (scope["method"], scope["path"]) not in _READ_ONLY:
            answer = refusal(
                403, "This server is read-only. It offers searching and browsing through its API."
            )
            await answer(scope, receive, send)
        else:
            await app(scope, receive, send)

    return limited


def read_only_routes(description: dict[str, Any]) -> dict[str, Any]:
    """An OpenAPI description, less what is refused."""
    paths = {
        path: {method: each for method, each in methods.items() if (method.upper(), path) in _READ_ONLY}
        for path, methods in description["paths"].items()
    }
    return description | {"paths": {path: methods for path, methods in paths.items() if methods}}


def shedding_load(app: ASGIApp) -> ASGIApp:
    """A long queue would hold memory, and answer callers that have long given up."""
    waiting = 0

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal waiting
        if waiting >= MAX_WAITING and scope["type"] == "http" and scope["path"] != HEALTH_PATH:
            answer = refusal(503, f"The server is busy with {MAX_WAITING} requests. Try again in a moment.")
            answer.headers["Retry-After"] = "1"
            await answer(scope, receive, send)
            return
        waiting += 1
        try:
            await app(scope, receive, send)
        finally:
            waiting -= 1

    return limited
