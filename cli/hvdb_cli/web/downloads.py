"""Downloading hits, as a ZIP of their files or as a table.

It takes two requests. The first checks the selection and can say what is wrong with it. The second is a
plain link, which a browser saves straight to the disk.
"""

import codecs
import io
import os
import re
import secrets
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

import hvdb
from hvdb.errors import ImageError, InputError, NotFoundError
from hvdb.text import printable
from hvdb_cli.web import schema
from hvdb_cli.web.answers import Answer
from hvdb_cli.web.pictures import CHUNK_BYTES, open_original
from hvdb_cli.web.recent import Recent

MAX_BYTES = 4 * 10**9
_KEPT = 16
_NOT_IN_A_NAME = re.compile(r'[<>:"|?*\\]')

Files = dict[str, hvdb.Hit]  # by their names in the archive


def routes(photos: hvdb.Collection) -> APIRouter:
    router, prepared = APIRouter(), Recent[bytes | Files](_KEPT)

    @router.post("/api/downloads", status_code=201)
    def prepare(request: schema.DownloadRequest) -> Answer:
        """Check a selection, and name it for GET /api/downloads/{token}. `skipped` says what is left out."""
        hits, skipped = [], []
        for each in request.hits:
            try:
                hits.append(photos.get(each.id, part=each.part).scored(each.score, each.prompt))
            except NotFoundError:
                skipped.append(hvdb.Failure(str(each.id), "it is no longer in the collection"))
        content = _table(photos, hits) if request.content == "table" else _files(photos, hits, skipped)
        if not (hits and content):
            raise NotFoundError(f"Nothing can be downloaded. {skipped[0].path}: {skipped[0].reason}")
        token = secrets.token_hex(16)
        prepared.put(token, content)
        return Answer({"download": token, "skipped": skipped}, 201)

    @router.get("/api/downloads/{token}", response_class=Response)
    def download(token: str) -> Response:
        """The ZIP or the CSV. Its name is fixed, so that no user's text gets into a header."""
        content = prepared.get(token)
        if content is None:
            raise NotFoundError("That download is no longer kept. Ask for it again.")
        if isinstance(content, bytes):
            return Response(content, headers=_saved_as("hvdb-hits.csv"), media_type="text/csv")
        headers = _saved_as("hvdb-files.zip")
        return StreamingResponse(_zipped(photos, content), headers=headers, media_type="application/zip")

    return router


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}


def _table(photos: hvdb.Collection, hits: Sequence[hvdb.Hit]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        photos.write_hits(hits, file := Path(folder, "hits.csv"))
        return codecs.BOM_UTF8 + file.read_bytes()  # without the mark, Excel guesses another encoding


def _files(photos: hvdb.Collection, hits: Sequence[hvdb.Hit], skipped: list[hvdb.Failure]) -> Files:
    """Every file of each asset, once. Those that cannot be read are added to `skipped`."""
    parts: dict[str | int, hvdb.Hit] = {}
    for hit in hits:
        for part in (hit, *photos.parts(hit.id)):
            parts.setdefault(part.path or part.id, part)
    files: Files = {}
    taken: set[str] = set()
    total = 0
    for path, part in parts.items():
        try:
            with open_original(photos, part) as file:
                total += file.seek(0, os.SEEK_END)
        except ImageError as error:
            skipped.append(hvdb.Failure(str(path), error.cause))
            continue
        if total > MAX_BYTES:
            raise InputError(f"These files hold more than the limit of {MAX_BYTES / 1e9:g} GB. Select fewer.")
        files[_free_name(str(path), taken)] = part
    return files


def _free_name(path: str, taken: set[str]) -> str:
    """A plain name that any system can unpack, and that no other file has in any letter case."""
    stem, suffix = os.path.splitext(_NOT_IN_A_NAME.sub("_", printable(os.path.basename(path))))
    names = (f"{stem} ({number}){suffix}" if number > 1 else stem + suffix for number in count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name


class _Pipe(io.RawIOBase):
    """Holds what is written until it is taken."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(self._chunks[-1])

    def take(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def _zipped(photos: hvdb.Collection, files: Files) -> Iterator[bytes]:
    """Uncompressed, as pictures hardly shrink, and never more than a chunk in memory."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, hit in files.items():
            member = zipfile.ZipInfo(name, _changed_at(hit))
            with open_original(photos, hit) as source:
                member.file_size = source.seek(0, os.SEEK_END)  # tells the archive whether it needs ZIP64
                source.seek(0)
                with archive.open(member, "w") as target:
                    while chunk := source.read(CHUNK_BYTES):
                        target.write(chunk)
                        yield pipe.take()
    yield pipe.take()


def _changed_at(hit: hvdb.Hit) -> tuple[int, int, int, int, int, int]:
    """A ZIP holds times from 1980 to 2107."""
    seconds = hit.payload.get("_hvdb", {}).get("mtime_ns", time.time_ns()) / 1e9
    return time.localtime(min(max(seconds, 3.2e8), 4.2e9))[:6]
