"""How the server answers: in JSON, with the library's warnings, and with errors in two wordings."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from typing import Any

import xxhash
from fastapi import Request, Response
from fastapi.responses import JSONResponse

import hvdb
from hvdb import progress
from hvdb.errors import ConflictError, HvdbError, ImageError, NotFoundError, StoreError

# What a browser may do with an answer: keep it, or check it at each use.
KEEP, CHECK = "private, max-age=3600", "private, no-cache"
_STATUS = {NotFoundError: 404, ConflictError: 409, ImageError: 415, StoreError: 503}
# Set for each request to a read-only server, so that no route can forget to hide what it must.
showcase: ContextVar[hvdb.Showcase | None] = ContextVar("showcase", default=None)
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class Answer(JSONResponse):
    """Escaped to ASCII, since a file name that is not UTF-8 cannot be sent any other way."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, default=_as_object).encode()


def _as_object(value: Any) -> dict[str, Any]:
    if isinstance(value, hvdb.Hit) and (view := showcase.get()):
        value = view.for_strangers(value)
    return {field.name: getattr(value, field.name) for field in fields(value)}


def tagged(request: Request, content: bytes, media_type: str, caching: str) -> Response:
    """The content, or only a word that the browser has it already."""
    headers = {"Cache-Control": caching, "ETag": f'"{xxhash.xxh3_64_hexdigest(content)}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=media_type, headers=headers)


def refusal(status: int, detail: str, message: str | None = None) -> Answer:
    """`detail` is for someone at a terminal, and `message` for someone at a page."""
    return Answer({"detail": detail, "message": message or detail}, status)


def error_answer(error: HvdbError) -> Answer:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 400)
    if showcase.get() and not {"/", "\\"}.isdisjoint(error.for_command_line()):  # it may name a path
        progress.log.warning("%s", error.for_command_line())
        return refusal(status, "This could not be answered. The server's terminal says why.")
    return refusal(status, error.for_command_line(), error.for_page())


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """What the library warns of within the block goes to this list, and not to the terminal."""
    progress.log.addFilter(_collect)  # once: a logger ignores a filter that it has
    warnings: list[str] = []
    token = _warnings.set(warnings)
    try:
        yield warnings
    finally:
        _warnings.reset(token)


def _collect(record: logging.LogRecord) -> bool:
    warnings = _warnings.get()
    if warnings is None or record.levelno < logging.WARNING:
        return True
    if record.getMessage() not in warnings:
        warnings.append(record.getMessage())
    return False
