"""Putting the application together, and running it."""

import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware

import hvdb
from hvdb import progress
from hvdb.errors import InputError, first_line
from hvdb_cli.web import browsing, downloads, limits, notions, page, pictures, searching
from hvdb_cli.web.answers import Answer, error_answer, refusal
from hvdb_cli.web.drafts import Drafts
from hvdb_cli.web.guard import MAX_JSON_BYTES, Access
from hvdb_cli.web.uploads import Uploads


def make_app(photos: hvdb.Collection, access: Access, named_model: str | None = None) -> FastAPI:
    # FastAPI's documentation pages are off, as they load scripts from the internet.
    app = FastAPI(title="hvdb", version=hvdb.__version__, docs_url=None, redoc_url=None)
    # The last to be added sees a request first.
    if isinstance(photos, hvdb.Showcase):
        app.add_middleware(limits.read_only, view=photos)
    app.add_middleware(limits.shedding_load)
    app.add_middleware(access.guarding)
    if origins := access.allowed_origins:
        headers = ["Authorization", "Content-Type"]
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=headers)
    uploads, drafts = Uploads(), Drafts(photos)
    app.include_router(browsing.routes(photos, named_model))
    app.include_router(searching.routes(photos, uploads, drafts))
    app.include_router(pictures.routes(photos, uploads))
    app.include_router(notions.routes(photos, drafts))
    app.include_router(downloads.routes(photos))

    @app.get(limits.HEALTH_PATH)
    def health() -> Answer:
        """Whether the database answers. It needs no token, and so says nothing more."""
        try:
            photos.browse(limit=1)
        except hvdb.HvdbError:
            return Answer({"status": "failing"}, 503)
        return Answer({"status": "ok"})

    app.include_router(page.routes())  # last, as it takes any other path
    if isinstance(photos, hvdb.Showcase):
        app.openapi_schema = limits.read_only_routes(app.openapi())

    @app.exception_handler(hvdb.HvdbError)
    def expected(request: Request, error: hvdb.HvdbError) -> Answer:
        return error_answer(error)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Answer:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:])) or "body"
        return refusal(
            422, f"{place}: {first['msg']}", f"The server cannot take this “{place}”: {first['msg']}."
        )

    return app


def serve(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {first_line(error)}. Try another --port."
        ) from error
    with listener:
        # Without this, each answer waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        progress.show_with(None)  # requests run side by side, and their bars would tangle
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            http="h11",
            h11_max_incomplete_event_size=2 * MAX_JSON_BYTES,  # the page's URL holds a draft's prompts
            timeout_graceful_shutdown=3,  # a paused video keeps its connection open
        )
        announce(f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
