"""The routes that try, keep and show notions."""

from fastapi import APIRouter

import hvdb
from hvdb_cli.web import schema
from hvdb_cli.web.answers import Answer, collected_warnings
from hvdb_cli.web.drafts import Drafts, read_draft


def routes(photos: hvdb.Collection, drafts: Drafts) -> APIRouter:
    router = APIRouter()

    @router.get("/api/notions")
    def notions() -> Answer:
        """The stored notions."""
        return Answer([notion.summary() for notion in photos.notions()])

    @router.post("/api/notions", status_code=201)
    def create_notion(request: schema.NotionRequest) -> Answer:
        """Fit a notion, store it and index it."""
        chosen, draft = request.chosen_prompts(), request.draft
        with collected_warnings() as warnings:
            if draft and draft.edits:
                index = photos.notion(draft.edits).index != "none"
                edited = drafts.fit(draft).notion
                notion = photos.store_notion(edited, name=request.name, index=index, replace=request.replace)
            else:
                prompts = read_draft(draft).prompts if draft else chosen
                notion = photos.create_notion(request.name, prompts or [], replace=request.replace)
        return Answer(notion.summary() | {"warnings": warnings}, 201)

    @router.delete("/api/notions/{name}")
    def delete_notion(name: str) -> Answer:
        """Delete a stored notion."""
        with collected_warnings() as warnings:
            photos.delete_notion(name)
        return Answer({"warnings": warnings})

    @router.get("/api/notions/{name}/tree", response_model=hvdb.TreeMap)
    def tree(name: str, where: schema.WhereInQuery = None) -> Answer:
        """A tree's nodes and a sample of the assets, each with its place on the Poincaré disk."""
        with collected_warnings():  # they are about the filters, and /api/count gives them
            return Answer(photos.tree_map(photos.notion(name), where=where))

    @router.post("/api/drafts")
    def try_notion(draft: schema.Draft) -> Answer:
        """Read and fit a notion without storing it. A search with the same draft then needs no fitting."""
        notion, warnings = drafts.fit(draft)
        return Answer(notion.summary() | {"warnings": warnings})

    @router.get("/api/words")
    def words() -> list[str]:
        """The words that can stand for a notion."""
        return list(hvdb.words())

    @router.get("/api/word")
    def word(name: schema.ShortText) -> Answer:
        """The notion that a search understands by this name: a stored one, or else a word's."""
        with collected_warnings() as warnings:
            return Answer(photos.find_notion(name).summary() | {"warnings": warnings})

    @router.get("/api/presets")
    def list_presets() -> dict[str, tuple[str, ...]]:
        """Each preset's prompts."""
        return {name: hvdb.Prompts.from_preset(name).labels for name in hvdb.presets()}

    return router
