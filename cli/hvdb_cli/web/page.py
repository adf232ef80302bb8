"""The page's own files, from memory: a browser asks for some thirty of them before it can show anything."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from hvdb_cli.web.answers import CHECK, KEEP, tagged

_FOLDER = Path(__file__).with_name("static")
# Not from `mimetypes`: Windows' registry may say that .js is text/plain, which no browser runs.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_MODULES_GO_HERE = b"<!-- modules -->"


def routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    files = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}
    # Named at once, so that they are not found one import after another.
    links = (f'<link rel="modulepreload" href="{name}">' for name in files if name.endswith(".js"))
    files["index.html"] = files["index.html"].replace(_MODULES_GO_HERE, "".join(links).encode())

    @router.api_route("/{name:path}", methods=["GET", "HEAD"])
    async def page_file(request: Request, name: str) -> Response:
        name = name or "index.html"
        if name not in files:
            raise HTTPException(404)
        # After an upgrade, old scripts must not meet new ones. The icon is wanted at each change of the URL.
        caching = KEEP if name == "icon.svg" else CHECK
        return tagged(request, files[name], _TYPES[Path(name).suffix], caching)

    return router
