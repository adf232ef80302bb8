"""The routes that search, and that say what a notion makes of a picture."""

import base64

from fastapi import APIRouter

import hvdb
from hvdb.errors import InputError
from hvdb_cli.web import schema
from hvdb_cli.web.answers import Answer, collected_warnings
from hvdb_cli.web.drafts import Drafts
from hvdb_cli.web.pictures import LARGE
from hvdb_cli.web.uploads import Uploads


def routes(photos: hvdb.Collection, uploads: Uploads, drafts: Drafts) -> APIRouter:
    router = APIRouter()

    def notions_of(request: schema.Subject) -> dict[hvdb.Notion, float]:
        """Looked up here: the facade would also take a name as the path of a notion file."""
        stored = {photos.find_notion(name): weight for name, weight in request.notions.items()}
        return stored | {drafts.fit(request.draft).notion: 1.0} if request.draft else stored

    def ignored_by(request: schema.Subject) -> hvdb.Notion | None:
        return photos.find_notion(request.ignore) if request.ignore else None

    def stored_picture(id: str | int, part: int) -> hvdb.Query:
        """A key stands for an asset's first picture."""
        return photos.vector(id, part=part) if part else hvdb.Id(id)

    def query_of(request: schema.SearchRequest) -> "hvdb.Query | None":
        given = 3 - [request.id, request.upload, request.text].count(None)
        if given > 1 or not (given or request.like):
            raise InputError("Give exactly one of id, upload and text.")
        if request.id is not None:
            if request.part and request.crop:
                return photos.thumbnail(request.id, LARGE, part=request.part)
            return stored_picture(request.id, request.part)
        if request.upload:
            return uploads.get(request.upload)
        return hvdb.Text(request.text) if request.text else None

    @router.post("/api/search", response_model=schema.Hits)
    def search(request: schema.SearchRequest) -> Answer:
        """Search by one of id, upload and text. Prompts, a preset or a draft make a notion for this alone."""
        # A search leaves out the assets that it was given by key, and knows nothing of the others.
        pictures: list[schema.Subject | schema.Picture] = [request, *request.like, *request.unlike]
        left_out = {photos.get(each.id).id for each in pictures if each.id is not None and each.part}
        with collected_warnings() as warnings:
            hits = photos.search(
                query_of(request),
                k=request.k + len(left_out),
                prompts=request.chosen_prompts(),
                notion=notions_of(request),
                ignore=ignored_by(request),
                like=[(stored_picture(each.id, each.part), each.weight) for each in request.like],
                unlike=[(stored_picture(each.id, each.part), each.weight) for each in request.unlike],
                crop=request.crop,
                where=request.where,
                rerank=request.rerank,
            )
        others = [hit for hit in hits if hit.id not in left_out]
        return Answer({"hits": others[: request.k], "warnings": warnings})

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
                stored_picture(request.id, request.part),
                notions_of(request),
                ignore=ignored_by(request),
                prompts=request.chosen_prompts(),
            )
        )

    return router
