"""The routes that look at the collection without a query."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query

import hvdb
from hvdb_cli.web import schema
from hvdb_cli.web.answers import Answer, collected_warnings
from hvdb_cli.web.look_alikes import with_copies
from hvdb_cli.web.schema import KeyInQuery, PartInQuery, WhereInQuery

Limit = Annotated[int, Query(ge=1, le=schema.MAX_K)]


def routes(photos: hvdb.Collection, named_model: str | None) -> APIRouter:
    router = APIRouter()

    @router.get("/api/info")
    def info() -> Answer:
        """The collection's size, model, fields and notions."""
        return Answer(photos.info())

    @router.get("/api/overview")
    def overview() -> Answer:
        """All that the page needs to draw its controls, in one answer."""
        info = photos.info()
        if info.adopted and named_model and not info.model:  # it records none, and is served with one
            info = replace(info, model=named_model, reads_text=True)
        return Answer(
            {
                "info": info,
                "revision": photos.revision(),
                "notions": [notion.summary() for notion in photos.notions()],
                "presets": list(hvdb.presets()),
                "facets": photos.facet_fields(),
                "missing_folders": photos.missing_folders(),
            }
        )

    @router.get("/api/groups", response_model=hvdb.Overview)
    def groups(where: WhereInQuery = None) -> Answer:
        """What the collection holds, as `hvdb overview` says."""
        with collected_warnings():  # they are about the filters, and /api/count gives them
            return Answer(photos.overview(where=where))

    @router.get("/api/groups/tree", response_model=hvdb.TreeMap)
    def groups_on_the_disk(where: WhereInQuery = None) -> Answer:
        """Those groups and a sample of the assets, each with its place on the Poincaré disk."""
        with collected_warnings():
            return Answer(photos.overview_map(where=where))

    @router.get("/api/points", response_model=schema.Page)
    def points(
        where: WhereInQuery = None,
        cursor: str | None = None,
        limit: Limit = 60,
        order: Literal["id", "newest"] = "id",
    ) -> Answer:
        """A page of assets. Pass its cursor to get the next."""
        with collected_warnings() as warnings:
            hits, following = photos.browse(
                where=where, limit=limit, cursor=cursor, newest_first=order == "newest"
            )
        return Answer({"hits": hits, "cursor": following, "warnings": warnings})

    @router.get("/api/count", response_model=schema.Count)
    def count(where: WhereInQuery = None) -> Answer:
        """How many assets pass the filters."""
        with collected_warnings() as warnings:
            return Answer({"count": photos.count(where=where), "warnings": warnings})

    @router.get("/api/facet", response_model=hvdb.Facet)
    def facet(field: str, where: WhereInQuery = None, containing: str = "", limit: Limit = 50) -> Answer:
        """A field's values, each with the number of assets that have it. A date counts by its year."""
        with collected_warnings():  # they are about the filters, and /api/count gives them
            return Answer(photos.facet(field, where=where, containing=containing, limit=limit))

    @router.get("/api/point", response_model=schema.Hit)
    def point(key: KeyInQuery, part: PartInQuery = 0) -> Answer:
        """One asset's metadata."""
        return Answer(photos.get(key, part=part))

    @router.get("/api/parts", response_model=schema.Hits)
    def parts(key: KeyInQuery) -> Answer:
        """An asset's pictures: a product's photos, or a video's frames."""
        return Answer({"hits": photos.parts(key)})

    @router.get("/api/dupes", response_model=schema.Groups)
    def dupes(
        threshold: Annotated[float | None, Query(gt=0, le=1)] = None,
        tolerance: Annotated[float | None, Query(ge=0, le=255)] = None,
        where: WhereInQuery = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 200,
        copies: Annotated[bool, Query(description="Add what the default settings find.")] = False,
    ) -> Answer:
        """Groups of exact and near duplicates, the largest first. A file is read again once it changes."""
        with collected_warnings() as warnings:
            groups = photos.duplicates(threshold=threshold, tolerance=tolerance, where=where, reuse=True)
            if copies:
                groups = with_copies(groups, photos.duplicates(where=where, reuse=True))
        return Answer({"groups": groups[:limit], "total": len(groups), "warnings": warnings})

    return router
