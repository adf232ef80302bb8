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
_collecting: ContextVar[tuple[tuple[int, list[str]], ...]] = ContextVar("collecting", default=())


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
    if not showcase.get():
        return refusal(status, error.for_command_line(), error.for_page())
    if not {"/", "\\"}.isdisjoint(error.cause):  # it may name a path
        progress.log.warning("%s", error.for_command_line())
        outcome = "was not found" if status == 404 else "could not be answered"
        return refusal(status, f"This {outcome}. The server's terminal says more.")
    return refusal(status, error.cause)


@contextmanager
def collected_warnings(level: int = logging.WARNING) -> Iterator[list[str]]:
    """The library's messages from this level up go to the innermost such list, and not to the terminal."""
    progress.log.addFilter(_collect)  # once: a logger ignores a filter that it has
    messages: list[str] = []
    token = _collecting.set(((level, messages), *_collecting.get()))
    try:
        yield messages
    finally:
        _collecting.reset(token)


def _collect(record: logging.LogRecord) -> bool:
    messages = next((messages for level, messages in _collecting.get() if record.levelno >= level), None)
    if messages is not None and record.getMessage() not in messages:
        messages.append(record.getMessage())
    return messages is None
