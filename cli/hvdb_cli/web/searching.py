"""The routes."""

import base64
import json
import threading
from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import parse_qs

import xxhash
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from PIL import Image

import hvdb
from hvdb.errors import InputError, NotFoundError
from hvdb_cli.web import schema
from hvdb_cli.web.guard import UPLOAD_PATH

_UPLOADS_KEPT = 32
_UPLOAD_SIDE = 1024
_MAX_UPLOAD_PIXELS = 210_000_000
_SMALL, _LARGE = 320, 1600
_JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}
_IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Answer(JSONResponse):
    """Escaped to ASCII, since a file name that is not UTF-8 cannot be sent any other way."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, default=asdict).encode()


class Uploads:
    """The last few query images, in memory only."""

    def __init__(self) -> None:
        self._images: dict[str, Image.Image] = {}
        self._lock = threading.Lock()

    def add(self, data: bytes) -> str:
        image = hvdb.read_image(data, _UPLOAD_SIDE, _MAX_UPLOAD_PIXELS)
        token = xxhash.xxh3_128_hexdigest(data)
        image.thumbnail((2 * _UPLOAD_SIDE, 2 * _UPLOAD_SIDE))
        image.info.clear()  # it is upright sRGB now, and must not be converted twice
        with self._lock:
            self._images.pop(token, None)
            self._images[token] = image
            if len(self._images) > _UPLOADS_KEPT:
                del self._images[next(iter(self._images))]
        return token

    def get(self, token: str) -> Image.Image:
        if image := self._images.get(token):
            return image
        raise NotFoundError("That uploaded image is no longer kept. Drop it in again.")


def _key(id: Annotated[str, Query(max_length=4096, description="A point's id.")], request: Request) -> str:
    """Read from the raw query, so that an id that is not UTF-8 survives."""
    return parse_qs(request.url.query, keep_blank_values=True, errors="surrogateescape")["id"][-1]


Key = Annotated[str, Depends(_key)]
Where = Annotated[list[str] | None, Query(max_length=32, description="Filters, such as color=red.")]


def make_router(photos: hvdb.Collection) -> APIRouter:
    router, uploads = APIRouter(), Uploads()

    def stored_notions(request: schema.Subject) -> dict[hvdb.Notion, float]:
        """Looked up here: the facade would also take a name as the path of a notion file."""
        return {photos.notion(name): weight for name, weight in request.notions.items()}

    @router.get("/api/info")
    def info() -> Answer:
        """The collection's size, model, fields and notions."""
        return Answer(photos.info())

    @router.get("/api/points", response_model=schema.Page)
    def points(
        where: Where = None,
        cursor: str | None = None,
        limit: Annotated[int, Query(ge=1, le=schema.MAX_K)] = 60,
    ) -> Answer:
        """A page of points. Pass its cursor to get the next."""
        hits, following = photos.browse(where=where, limit=limit, cursor=cursor)
        return Answer({"hits": hits, "cursor": following})

    @router.get("/api/point", response_model=schema.Hit)
    def point(key: Key) -> Answer:
        """One point's metadata."""
        return Answer(photos.get(key))

    @router.get("/api/image", response_class=Response, responses=_JPEG)
    def image(key: Key, large: bool = False, part: Annotated[int, Query(ge=0)] = 0) -> Response:
        """One of an asset's pictures, decoded and sent as a JPEG."""
        return _jpeg(photos.thumbnail(key, _LARGE if large else _SMALL, part=part))

    @router.post(UPLOAD_PATH, openapi_extra=_IMAGE_BODY)
    async def upload(request: Request) -> dict[str, str]:
        """Keep an image for a while, to search with. The body is the file itself."""
        return {"upload": await run_in_threadpool(uploads.add, await request.body())}

    @router.get(UPLOAD_PATH + "/{token}", response_class=Response, responses=_JPEG)
    def uploaded(token: str) -> Response:
        """A thumbnail of an upload."""
        return _jpeg(hvdb.to_jpeg(uploads.get(token), _SMALL))

    @router.post("/api/search", response_model=schema.Hits)
    def search(request: schema.SearchRequest) -> Answer:
        """Search by one of id, upload and text. Prompts or a preset make a notion that is not stored."""
        if [request.id, request.upload, request.text].count(None) != 2:
            raise InputError("Give exactly one of id, upload and text.")
        search = hvdb.SearchRequest(
            uploads.get(request.upload) if request.upload else None,
            k=request.k,
            notion=stored_notions(request),
            ignore=photos.notion(request.ignore) if request.ignore else None,
            prompts=request.chosen_prompts(),
            where=request.where,
            rerank=request.rerank,
        )
        return Answer({"hits": photos.search(search, text=request.text, id=request.id)})

    @router.post("/api/explain")
    def explain(request: schema.Subject) -> Answer:
        """The saliency map of a point or an upload, as a data URL."""
        if (request.id is None) == (request.upload is None):
            raise InputError("Give exactly one of id and upload.")
        picture = (
            uploads.get(request.upload or "") if request.id is None else photos.thumbnail(request.id, _LARGE)
        )
        overlay = photos.explain(picture, stored_notions(request), prompts=request.chosen_prompts()).overlay()
        return Answer(
            {"saliency": "data:image/jpeg;base64," + base64.b64encode(hvdb.to_jpeg(overlay, _LARGE)).decode()}
        )

    @router.post("/api/prompts")
    def nearest_prompts(request: schema.Subject) -> Answer:
        """For each notion, the prompts nearest to a point, with their cosines."""
        if request.id is None:
            raise InputError("Give the id of a point.")
        return Answer(
            photos.nearest_prompts(
                hvdb.Id(request.id), stored_notions(request), prompts=request.chosen_prompts()
            )
        )

    @router.get("/api/notions")
    def notions() -> Answer:
        """The stored notions."""
        return Answer([notion.summary() for notion in photos.notions()])

    @router.post("/api/notions", status_code=201)
    def create_notion(request: schema.NotionRequest) -> Answer:
        """Fit a notion, store it and index it."""
        notion = photos.create_notion(request.name, request.chosen_prompts() or [], replace=request.replace)
        return Answer(notion.summary(), 201)

    @router.get("/api/presets")
    def list_presets() -> dict[str, tuple[str, ...]]:
        """Each preset's prompts."""
        return {name: hvdb.Prompts.from_preset(name).labels for name in hvdb.presets()}

    @router.get("/api/dupes", response_model=schema.Groups)
    def dupes(
        threshold: Annotated[float | None, Query(gt=0, le=1)] = None,
        tolerance: Annotated[float | None, Query(ge=0, le=255)] = None,
        where: Where = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 200,
    ) -> Answer:
        """Groups of exact and near duplicates, the largest first."""
        groups = photos.duplicates(threshold=threshold, tolerance=tolerance, where=where)
        return Answer({"groups": groups[:limit], "total": len(groups)})

    return router


def _jpeg(data: bytes) -> Response:
    return Response(data, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})
