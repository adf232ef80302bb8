"""Putting the application together, and running it."""

import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

import hvdb
from hvdb import progress
from hvdb.errors import ConflictError, ImageError, InputError, NotFoundError, StoreError, first_line
from hvdb_cli.web.api import Answer, make_router
from hvdb_cli.web.guard import Access

_STATUS = {NotFoundError: 404, ConflictError: 409, ImageError: 415, StoreError: 503}


def make_app(photos: hvdb.Collection, access: Access) -> FastAPI:
    # FastAPI's documentation pages are off, as they load scripts from the internet.
    app = FastAPI(title="hvdb", version=hvdb.__version__, docs_url=None, redoc_url=None)
    app.middleware("http")(access.__call__)
    app.include_router(make_router(photos))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(hvdb.HvdbError)
    def expected(request: Request, error: hvdb.HvdbError) -> Answer:
        return Answer(
            {"detail": error.for_command_line()},
            next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 400),
        )

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Answer:
        first = error.errors()[0]
        return Answer({"detail": f"{'.'.join(map(str, first['loc'][1:])) or 'body'}: {first['msg']}"}, 422)

    return app


def serve(photos: hvdb.Collection, access: Access, port: int, announce: Callable[[str], None]) -> None:
    is_v6 = ":" in access.host
    try:
        listener = socket.create_server(
            (access.host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {access.host}:{port}: {first_line(error)}. Try another --port."
        ) from error
    with listener:
        listener.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )  # or each answer waits 40 ms for an ACK
        progress.show_with(None)  # requests run side by side, and their bars would tangle
        config = uvicorn.Config(make_app(photos, access), log_level="warning", access_log=False)
        announce(f"http://{f'[{access.host}]' if is_v6 else access.host}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
