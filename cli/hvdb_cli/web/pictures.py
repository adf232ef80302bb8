"""The routes that send and take pictures and videos."""

import os
import re
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

import hvdb
from hvdb.errors import NotFoundError
from hvdb_cli.web.answers import CHECK, KEEP, tagged
from hvdb_cli.web.guard import UPLOAD_PATH
from hvdb_cli.web.schema import KeyInQuery, PartInQuery
from hvdb_cli.web.uploads import Uploads

SMALL, LARGE = 320, 1600
CHUNK_BYTES = 1 << 20
_JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}
_IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_VIDEO_TYPES = dict.fromkeys((".mp4", ".m4v", ".mov", ".3gp"), "video/mp4") | dict.fromkeys(
    (".webm", ".mkv"), "video/webm"
)
_ONE_RANGE = re.compile(r"bytes=(\d{1,18})-(\d{0,18})|bytes=-(\d{1,18})")

Version = Annotated[
    str | None,
    Query(description="Any text that changes with the file. With it, a browser may keep the answer."),
]


def routes(photos: hvdb.Collection, uploads: Uploads) -> APIRouter:
    router = APIRouter()

    @router.get("/api/image", response_class=Response, responses=_JPEG)
    def image(
        request: Request, key: KeyInQuery, large: bool = False, part: PartInQuery = 0, v: Version = None
    ) -> Response:
        """One of an asset's pictures, decoded and sent as a JPEG."""
        jpeg = photos.thumbnail(key, LARGE if large else SMALL, part=part)
        return tagged(request, jpeg, "image/jpeg", KEEP if v else CHECK)

    @router.get("/api/video", response_class=Response)
    def video(key: KeyInQuery, part: PartInQuery = 0, range: Annotated[str, Header()] = "") -> Response:
        """A video's own file, whole or by a Range of bytes."""
        hit = photos.get(key, part=part)
        if hit.time is None:
            raise NotFoundError(f"{key!r} is not a video.")
        media_type = _VIDEO_TYPES.get(os.path.splitext(hit.path or "")[1].lower(), "application/octet-stream")
        return _by_range(open_original(photos, hit), range, media_type)

    @router.post(UPLOAD_PATH, openapi_extra=_IMAGE_BODY)
    async def upload(request: Request) -> dict[str, str]:
        """Keep an image for a while, to search with. The body is the file itself."""
        return {"upload": await run_in_threadpool(uploads.add, await request.body())}

    @router.get(UPLOAD_PATH + "/{token}", response_class=Response, responses=_JPEG)
    def uploaded(request: Request, token: str) -> Response:
        """A thumbnail of an upload."""
        return tagged(request, uploads.thumbnail(token), "image/jpeg", KEEP)

    return router


def open_original(photos: hvdb.Collection, hit: hvdb.Hit) -> BinaryIO:
    """Only a file that decodes as a picture or a video: a stored path may have come to name anything."""
    part = hit.payload.get("_hvdb", {}).get("part", 0)
    photos.thumbnail(hit.id, SMALL, part=part)
    return photos.open_file(hit)


def _by_range(file: BinaryIO, wanted: str, media_type: str) -> Response:
    """Starlette does this only for a path. A header that is not one plain range gets the whole file."""
    size = file.seek(0, os.SEEK_END)
    start, stop, headers = 0, size, {"Accept-Ranges": "bytes", "Cache-Control": CHECK}
    if match := _ONE_RANGE.fullmatch(wanted):
        first, last, from_the_end = match.groups()
        start = max(0, size - int(from_the_end)) if from_the_end else int(first)
        stop = min(size, int(last) + 1) if last else size
        if start >= stop:
            file.close()
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(start)
            while chunk := file.read(min(CHUNK_BYTES, stop - file.tell())):
                yield chunk

    headers["Content-Length"] = str(stop - start)
    return StreamingResponse(chunks(), 206 if match else 200, headers, media_type)
