"""The routes that search, and that say what a notion makes of a picture."""

import base64
import logging

from fastapi import APIRouter

import hvdb
from hvdb.errors import InputError
from hvdb_cli.web import schema
from hvdb_cli.web.answers import Answer, collected_warnings
from hvdb_cli.web.drafts import Drafts
from hvdb_cli.web.pictures import LARGE
from hvdb_cli.web.uploads import Uploads

_AS_THEY_ARE = {
    "k",
    "offset",
    "crop",
    "where",
    "rerank",
    "same",
    "different",
    "group_by",
    "min_score",
    "sort",
    "all",
    "diverse",
}


def routes(photos: hvdb.Collection, uploads: Uploads, drafts: Drafts) -> APIRouter:
    router = APIRouter()

    def notions_of(request: schema.Subject) -> dict[hvdb.Notion, float]:
        """Looked up here: the facade would also take a name as the path of a notion file."""
        stored = {photos.find_notion(name): weight for name, weight in request.notions.items()}
        return stored | {drafts.fit(request.draft).notion: 1.0} if request.draft else stored

    def ignored_by(request: schema.Subject) -> hvdb.Notion | None:
        return photos.find_notion(request.ignore) if request.ignore else None

    def query_of(given: schema.SearchRequest | schema.Example) -> "hvdb.Query":
        if [given.id, given.upload, given.text].count(None) != 2:
            raise InputError("Give exactly one of id, upload and text.")
        if given.id is not None:
            return hvdb.Id(given.id, given.part)
        return uploads.get(given.upload) if given.upload else hvdb.Text(given.text or "")

    @router.post("/api/search", response_model=schema.Found)
    def search(request: schema.SearchRequest) -> Answer:
        """Search by one of id, upload and text. Prompts, a preset or a draft make a notion for this alone."""
        has_query = not request.like or (request.id, request.upload, request.text) != (None, None, None)
        with collected_warnings(logging.INFO) as notes, collected_warnings() as warnings:
            hits = photos.search(
                query_of(request) if has_query else None,
                prompts=request.chosen_prompts(),
                notion=notions_of(request),
                ignore=ignored_by(request),
                like=[(query_of(each), each.weight) for each in request.like],
                unlike=[(query_of(each), each.weight) for each in request.unlike],
                **request.model_dump(include=_AS_THEY_ARE),
            )
        return Answer(
            {
                "hits": hits[: request.k],
                "matches": hits.matches,
                "is_estimate": hits.is_estimate,
                "warnings": warnings,
                "notes": notes,
            }
        )

    @router.post("/api/explain")
    def explain(request: schema.Subject) -> Answer:
        """The saliency map of an asset or an upload, as a data URL."""
        if (request.id is None) == (request.upload is None):
            raise InputError("Give exactly one of id and upload.")
        picture = (
            uploads.get(request.upload or "")
            if request.id is None
            else photos.thumbnail(request.id, LARGE, part=request.part)
        )
        explanation = photos.explain(
            picture, notions_of(request), ignore=ignored_by(request), prompts=request.chosen_prompts()
        )
        jpeg = hvdb.to_jpeg(explanation.overlay(), LARGE)
        return Answer({"saliency": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()})

    @router.post("/api/prompts")
    def nearest_prompts(request: schema.Subject) -> Answer:
        """For each notion, the prompts nearest to an asset, with their cosines."""
        if request.id is None:
            raise InputError("Give the id of an asset.")
        return Answer(
            photos.nearest_prompts(
                hvdb.Id(request.id, request.part),
                notions_of(request),
                ignore=ignored_by(request),
                prompts=request.chosen_prompts(),
            )
        )

    return router
