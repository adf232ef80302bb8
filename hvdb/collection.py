"""The public facade. Each method opens a repository and hands it to a flow."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace as replaced
from typing import TYPE_CHECKING, Self, Unpack

from hvdb import registry
from hvdb.files import StrPath, default_database
from hvdb.notions import indexing, managing
from hvdb.notions.choosing import NotionChoice, NotionRef, make_space
from hvdb.notions.creating import PromptSource, from_prompts
from hvdb.notions.fitting import Method, Recipe
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions, check_name
from hvdb.ports import Connection, Device, Layout, PrecisionChoice
from hvdb.repository.model import CollectionModel
from hvdb.repository.opening import Opener
from hvdb.repository.where import Where, make_filter
from hvdb.schema.hit import Hit
from hvdb.schema.limits import MAX_PIXELS
from hvdb.search import browse, describe, flow
from hvdb.search.images import read_image
from hvdb.search.request import Query, SearchOptions, SearchRequest, one_query

# What a search does not need is imported by the method that does, to keep the command quick to start.
if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb.analysis.duplicates import DuplicateGroup
    from hvdb.analysis.evaluation import EvalRow
    from hvdb.analysis.overview import Info
    from hvdb.analysis.saliency import Explanation
    from hvdb.arrays import Array
    from hvdb.geometry.delta import Hyperbolicity
    from hvdb.ingest.options import Confirm, IngestKeywords, MetadataSource, Paths
    from hvdb.ingest.report import IngestReport
    from hvdb.notions.trained import TrainedNotion
    from hvdb.tables.catalogue import Metadata
    from hvdb.training.settings import HeadSettings
    from hvdb.transfer.attach import AttachReport
    from hvdb.transfer.check import CheckReport
    from hvdb.transfer.copy import CopyReport


def open(
    db: StrPath | object | None = None,
    collection: str = "default",
    *,
    model: StrPath | None = None,
    device: Device = "auto",
    vector: str | None = None,
    connection: Connection | None = None,
) -> Collection:
    """Open a collection. Nothing is made until the first ingest.

    Args:
        db: A folder, the URL of a Qdrant server, or a `QdrantClient`. By default, your data folder.
        collection: The collection's name in that database.
        model: The model for a new collection: a preset, "hf:NAME" or a folder. By default "siglip2".
            An existing collection knows its own.
        device: Where the model runs: "auto", "cpu" or "cuda".
        vector: Which named vector to read, in a collection that hvdb did not make.
        connection: How to reach a server.

    Returns:
        The collection. Close it, or use it in a `with` block.

    Raises:
        InputError: The address, the name or the device is not one that hvdb can use.
    """
    models = CollectionModel(collection, os.fspath(model) if model else None, device)
    store = registry.open_store(db or default_database(), collection, connection or Connection())
    return Collection(Opener(store, collection, vector), models)


class Collection:
    """Assets, their notions and the ways to search them. `hvdb.open` makes one.

    It is safe to use from several threads. Besides the errors that each method names, any may raise
    `StoreError` if the database cannot be used, `FormatError` if what it holds is damaged or too new, and
    `NotFoundError` if the collection does not exist. One that embeds may raise `ModelError`.
    """

    def __init__(self, opener: Opener, model: CollectionModel) -> None:
        self._opener = opener
        self._model = model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def location(self) -> str:
        """The database's folder or address."""
        return self._opener.store.location

    def close(self) -> None:
        """Let go of the database. A client of your own stays open."""
        self._opener.store.close()

    # Assets

    def ingest(
        self,
        *paths: Paths,
        metadata: MetadataSource | None = None,
        exclude: Sequence[str] = (),
        prune: bool = False,
        confirm: Confirm = False,
        shard: tuple[int, int] = (1, 1),
        precision: PrecisionChoice | None = None,
        max_pixels: int = MAX_PIXELS,
        layout: Layout | None = None,
        videos: bool | None = None,
        reread: bool = False,
        dry_run: bool = False,
    ) -> IngestReport:
        """Store what is new or changed under the paths. The collection remembers the folders.

        Args:
            *paths: Folders and files, or iterables of them.
            metadata: A catalogue: a file, rows in memory as dictionaries, or a `Metadata` that also says
                how to read them.
            exclude: Patterns of names or paths to leave out, such as "*.tmp.jpg" or "private/*".
            prune: Whether to remove what is stored under the paths and no longer on disk.
            confirm: Allows a prune that looks like an accident. A function is given the doubt, and answers.
            shard: (I, N) takes only the Ith of N stable shares of the files.
            precision: "auto", "fp32", "fp16" or "int8". By default the collection's; "auto" for a new one.
            max_pixels: A larger picture is refused.
            layout: How a new collection is stored.
            videos: Whether to take videos, which the collection remembers. A new one takes them.
            reread: Whether to read unchanged files too. Only those that now decode differently are embedded.
            dry_run: Whether only to report what would be read, skipped and pruned.

        Returns:
            The counts, and the files and rows that failed. A file that cannot be read raises nothing.

        Raises:
            NotFoundError: A path does not exist.
            InputError: The catalogue cannot be used, a prune was not confirmed, or the collection belongs to
                another application.
        """
        from hvdb.ingest.options import IngestOptions, as_sources
        from hvdb.ingest.photos import PhotoIngest

        options = IngestOptions(
            metadata, prune, confirm, shard, precision, max_pixels, layout, videos, reread, dry_run
        )
        return PhotoIngest(self._opener, self._model, as_sources(paths, exclude), options).run()

    def refresh(self, **options: Unpack[IngestKeywords]) -> IngestReport:
        """Ingest the folders that the collection knows, each with its excludes.

        A folder that is missing or empty is taken for an unplugged drive, and passed over.

        Args:
            **options: As for `ingest`, but no `exclude`.

        Returns:
            The report, as for `ingest`.

        Raises:
            InputError: The collection has no folders on record, or as for `ingest`.
        """
        from hvdb.ingest.options import IngestOptions
        from hvdb.ingest.refresh import refresh

        return refresh(self._opener, self._model, IngestOptions(**options))

    def watch(
        self,
        *paths: Paths,
        exclude: Sequence[str] = (),
        stop: threading.Event | None = None,
        **options: Unpack[IngestKeywords],
    ) -> Iterator[IngestReport]:
        """Ingest now, and again whenever files change, for as long as you iterate.

        A file is read once nothing has written to it for two seconds. An unplugged drive is never pruned.

        Args:
            *paths: Folders and files. By default, those that the collection knows.
            exclude: Patterns to leave out under those paths.
            stop: Set it, from any thread, to end the iteration.
            **options: As for `ingest`.

        Yields:
            The report of each ingest.

        Raises:
            InputError: As for `ingest`, the first time. Later errors are logged, and the watch goes on.
        """
        from hvdb.ingest.options import IngestOptions, as_sources
        from hvdb.ingest.refresh import watch

        sources = as_sources(paths, exclude)
        return watch(self._opener, self._model, sources, IngestOptions(**options), stop or threading.Event())

    def ingest_vectors(
        self, vectors: StrPath | Array, metadata: Metadata, *, layout: Layout | None = None
    ) -> IngestReport:
        """Store embeddings that were made elsewhere. An asset that exists keeps its file.

        Args:
            vectors: An array or a .npy file, with a row for each asset.
            metadata: A catalogue with the same rows in the same order, and its `id_column`.
            layout: How a new collection is stored.

        Returns:
            The counts.

        Raises:
            InputError: A vector or a row cannot be used. Nothing has been written.
        """
        from hvdb.ingest.vectors import ingest_vectors

        return ingest_vectors(self._opener, self._model, vectors, metadata, layout or Layout())

    def remove(self, *targets: StrPath) -> int:
        """Take assets out of the collection. No file is touched.

        If a removed file is gone from the disk and a copy of it is stored with no id or columns, the copy
        gets them.

        Args:
            *targets: Keys, files or folders. The collection forgets a folder, so `refresh` leaves it out.

        Returns:
            The number of assets that were removed, or lost a file.

        Raises:
            NotFoundError: A target matches nothing. Nothing has been removed.
        """
        from hvdb.ingest.removal import remove

        return remove(self._opener.existing_to_change("remove any"), targets)

    def get(self, key: str | int) -> Hit:
        """Look up one asset.

        Args:
            key: Its id from a catalogue, or else its path.

        Returns:
            The asset by its first part, with a score of 0.

        Raises:
            NotFoundError: No asset has this key.
        """
        return self._opener.to_read().get(key)

    def parts(self, key: str | int) -> list[Hit]:
        """List an asset's pictures: a product's photos, or a video's frames.

        Args:
            key: Its id from a catalogue, or else its path.

        Returns:
            A hit for each part, in order.

        Raises:
            NotFoundError: No asset has this key.
        """
        return self._opener.to_read().parts_of(key)

    def browse(
        self, *, where: Where = None, limit: int = 100, cursor: str | None = None
    ) -> tuple[list[Hit], str | None]:
        """Page through the assets, in a stable order.

        Args:
            where: A filter such as "year>=2012", a store's own filter, or a list of them.
            limit: The most assets on the page.
            cursor: What the call for the page before returned.

        Returns:
            The page, and the cursor of the next one, or None after the last.

        Raises:
            InputError: The filter, the limit or the cursor cannot be used.
        """
        return browse.browse(self._opener.to_read(), where, limit, cursor)

    def thumbnail(self, key: str | int, size: int = 320, *, part: int = 0) -> bytes:
        """Make a small JPEG of an asset.

        Args:
            key: Its id from a catalogue, or else its path.
            size: The longest side, in pixels.
            part: Which of its pictures, from 0.

        Returns:
            The JPEG's bytes.

        Raises:
            NotFoundError: There is no such asset or part.
            ImageError: It has no file, or the file cannot be read.
        """
        return browse.part_thumbnail(self._opener.to_read(), key, size, part)

    # Notions

    def fit_notion(
        self,
        name: str,
        prompts: PromptSource,
        *,
        embeddings: Array | None = None,
        method: Method = "adaptive",
        dim: int = 128,
        center: bool = True,
        seed: int = 0,
    ) -> Notion:
        """Make a notion without storing it.

        Args:
            name: What to call it.
            prompts: Texts that differ only in what you care about: a list, a file or a `Prompts`.
            embeddings: A row for each prompt, if you have embedded them yourself.
            method: "adaptive", "indirect" or "svd".
            dim: The most dimensions to keep.
            center: Whether to subtract the collection's mean embedding first.
            seed: Seeds the method "indirect".

        Returns:
            The notion, which `search` takes as it is.

        Raises:
            InputError: The name, the prompts or a setting cannot be used, or the collection is empty.
        """
        recipe = Recipe(method, dim, center, seed)
        return from_prompts(
            self._opener.to_read(), self._model, check_name(name), prompts, recipe, embeddings
        )

    def create_notion(
        self,
        name: str,
        prompts: PromptSource,
        *,
        embeddings: Array | None = None,
        method: Method = "adaptive",
        dim: int = 128,
        center: bool = True,
        seed: int = 0,
        index: bool = True,
        replace: bool = False,
    ) -> Notion:
        """Make a notion and store it with the collection.

        Args:
            name: What to call it.
            prompts: Texts that differ only in what you care about: a list, a file or a `Prompts`.
            embeddings: A row for each prompt, if you have embedded them yourself.
            method: "adaptive", "indirect" or "svd".
            dim: The most dimensions to keep.
            center: Whether to subtract the collection's mean embedding first.
            seed: Seeds the method "indirect".
            index: Whether to give each point a vector for it, which makes search quick. In an attached
                collection that waits for `index_notion`.
            replace: Whether to replace a notion of the same name.

        Returns:
            The stored notion.

        Raises:
            ConflictError: The name is in use.
            InputError: The name, the prompts or a setting cannot be used, or the collection is empty.
        """
        repository, recipe = self._opener.to_keep_notions(), Recipe(method, dim, center, seed)
        return managing.create_notion(
            repository, self._model, name, prompts, recipe, embeddings, index=index, overwrite=replace
        )

    def train_notion(
        self,
        name: str,
        label: str,
        *,
        where: Where = None,
        settings: HeadSettings | None = None,
        replace: bool = False,
    ) -> TrainedNotion:
        """Learn a notion from labels, on the embeddings that are stored, and store it.

        Args:
            name: What to call it.
            label: A column, or "folder".
            where: The assets to train on. The others are held out, and all get the notion.
            settings: The head's geometry and size, and how it is trained.
            replace: Whether to replace a notion of the same name.

        Returns:
            The notion, and its scores on held-out assets.

        Raises:
            ConflictError: The name is in use.
            InputError: There are too few labels, or too few assets with them.
            TrainingError: Training gave NaN.
        """
        from hvdb.notions.trained import train_notion
        from hvdb.training.settings import HeadSettings

        repository = self._opener.to_keep_notions()
        rows, settings = make_filter(repository, where), settings or HeadSettings()
        return train_notion(repository, self._model, name, label, rows, settings, overwrite=replace)

    def notions(self) -> list[Notion]:
        """List the stored notions.

        Returns:
            The notions, by name.
        """
        return StoredNotions(self._opener.to_read()).all()

    def notion(self, name: str) -> Notion:
        """Look up a stored notion.

        Args:
            name: Its name.

        Returns:
            The notion.

        Raises:
            NotFoundError: There is none of this name.
        """
        return StoredNotions(self._opener.to_read()).get(name)

    def index_notion(self, name: str) -> Notion:
        """Fit a notion to the collection as it is now, and give each point its vector.

        Searches keep working meanwhile, and the vector keeps its name.

        Args:
            name: A stored notion.

        Returns:
            The notion as it now is.

        Raises:
            NotFoundError: There is none of this name.
            ConflictError: Someone else replaced or deleted it meanwhile.
        """
        return managing.refit_notion(self._opener.to_keep_notions(), self._model, name)

    def delete_notion(self, name: str) -> None:
        """Delete a stored notion and its vector.

        Args:
            name: Its name.

        Raises:
            NotFoundError: There is none of this name.
        """
        indexing.delete_notion(self._opener.to_keep_notions(), name)

    def export_notion(self, name: str, path: StrPath) -> None:
        """Write a stored notion to one small file.

        Args:
            name: Its name.
            path: A new file, or a notion's file to replace.

        Raises:
            InputError: There is no such notion or folder, or the file exists and is not a notion.
        """
        self.notion(name).save(path)

    def import_notion(
        self, path: StrPath, *, name: str | None = None, index: bool = True, replace: bool = False
    ) -> Notion:
        """Store a notion from a file.

        Args:
            path: A file that `export_notion` wrote.
            name: What to call it. By default, the name in the file.
            index: Whether to give each point a vector for it.
            replace: Whether to replace a notion of the same name.

        Returns:
            The stored notion.

        Raises:
            ConflictError: The name is in use.
            ModelError: It was made for another model.
        """
        repository = self._opener.to_keep_notions()
        return managing.import_notion(repository, self._model, path, name, index=index, overwrite=replace)

    # Searching

    def search(
        self,
        query: Query | SearchRequest | None = None,
        *,
        text: str | None = None,
        id: str | int | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Hit]:
        """Find the assets nearest to an image, a vector, a text or a stored asset.

        Args:
            query: An image (a path, its bytes or a PIL image), a vector, or a whole `SearchRequest`.
            text: A description, in place of `query`.
            id: A stored asset's key, in place of `query`.
            **options: Any other field of `SearchRequest`, such as `k`, `notion` and `where`.

        Returns:
            Each asset once, by its best part, nearest first. The query's own asset is left out.

        Raises:
            NotFoundError: A file, key, notion or field does not exist.
            InputError: There is no query or more than one, or an option cannot be used.
        """
        request = query if isinstance(query, SearchRequest) else SearchRequest(query)
        request = replaced(request, query=one_query(request.query, text, id), **options)
        return flow.search(self._opener.to_read(), self._model, request)

    def search_many(
        self,
        queries: Iterable[Query],
        request: SearchRequest | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[list[Hit]]:
        """Answer many queries alike, in shared round trips.

        Args:
            queries: Images and vectors, with texts wrapped in `Text` and keys in `Id`.
            request: How to answer them. Its own query is not used.
            **options: Fields of `SearchRequest`.

        Returns:
            The hits of each query, as `search` gives them.

        Raises:
            InputError: As for `search`.
        """
        request = replaced(request or SearchRequest(), **options)
        return flow.search_many(self._opener.to_read(), self._model, request, list(queries))

    def duplicates(
        self, *, threshold: float | None = None, tolerance: float | None = None, where: Where = None
    ) -> list[DuplicateGroup]:
        """Group exact and near duplicates. Nothing is deleted.

        Args:
            threshold: The least cosine between two that are compared at all.
            tolerance: The most that their pixels may differ. 255 groups look-alikes too.
            where: The assets to look among.

        Returns:
            The groups, largest first.

        Raises:
            InputError: A setting is out of range, or there are too many points.
        """
        from hvdb.analysis.duplicates import find_duplicates

        repository = self._opener.to_read()
        return find_duplicates(repository, make_filter(repository, where), threshold, tolerance)

    # Seeing why

    def evaluate(
        self,
        label: str,
        *,
        notions: Sequence[NotionRef] = (),
        where: Where = None,
        rerank: bool = True,
        baselines: bool = False,
    ) -> list[EvalRow]:
        """Score plain search and notions by how well they find the assets with the query's label.

        Args:
            label: A column, or "folder".
            notions: Stored notions' names, notion files or notions.
            where: The assets to score on. Each counts by its first part.
            rerank: Whether to add a re-ranked row for each.
            baselines: Whether to add the baselines of the InDiReCT paper, which take minutes.

        Returns:
            A row for each way of searching.

        Raises:
            InputError: No two assets share a label, or there are more than a million.
        """
        from hvdb.analysis.evaluation import evaluate_collection

        repository = self._opener.to_read()
        rows = make_filter(repository, where)
        return evaluate_collection(
            repository, self._model, label, notions, rows, rerank=rerank, baselines=baselines
        )

    def nearest_prompts(
        self,
        query: Query,
        notion: NotionChoice = None,
        *,
        prompts: PromptSource | None = None,
        count: int = 3,
    ) -> dict[str, list[tuple[str, float]]]:
        """Find the prompts that describe a query best.

        Args:
            query: An image, a vector, a `Text` or an `Id`.
            notion: One notion or several, as for `search`.
            prompts: Prompts for a notion that is not stored.
            count: How many to give of each notion.

        Returns:
            For each notion's name, its nearest prompts with their cosines.

        Raises:
            NotFoundError: A file, key or notion does not exist.
        """
        repository = self._opener.to_read()
        space = make_space(repository, self._model, notion, prompts=prompts)
        return describe.nearest_prompts(repository, self._model, space, query, count)

    def explain(
        self,
        image: StrPath | bytes | Image,
        notion: NotionChoice = None,
        *,
        prompts: PromptSource | None = None,
    ) -> Explanation:
        """Find where in an image a notion looks, compared with plain search.

        Args:
            image: A path, a file's bytes or a PIL image.
            notion: One notion or several, as for `search`.
            prompts: Prompts for a notion that is not stored.

        Returns:
            The map of it, which can draw itself.

        Raises:
            InputError: No notion is given, or the image cannot be read.
        """
        from hvdb.analysis.saliency import SIDE, explain

        repository = self._opener.to_read()
        space = make_space(repository, self._model, notion, prompts=prompts)
        return explain(self._model.encoder(repository.record), space, read_image(image, SIDE))

    def plot(self, *, notion: NotionChoice = None, label: str | None = None, where: Where = None) -> Image:
        """Draw up to 10,000 assets in two dimensions, and a hyperbolic space on the Poincaré disk.

        Args:
            notion: The space to draw them in. By default, the model's own.
            label: A column or "folder", to colour them by.
            where: The assets to draw.

        Returns:
            The chart.

        Raises:
            InputError: No asset passes the filter, or the label or notion does not exist.
        """
        from hvdb.analysis.shape import plot

        repository = self._opener.to_read()
        space = make_space(repository, self._model, notion)
        return plot(repository, space, label, make_filter(repository, where))

    def delta(self, *, notion: NotionChoice = None, where: Where = None, seed: int = 0) -> Hyperbolicity:
        """Measure how tree-like the collection is.

        Args:
            notion: The space to measure in. By default, the model's own.
            where: The assets to measure.
            seed: Seeds the samples.

        Returns:
            Gromov's δ, and the curvature that it suggests.

        Raises:
            InputError: There are fewer than four assets.
        """
        from hvdb.analysis.shape import delta

        repository = self._opener.to_read()
        space = make_space(repository, self._model, notion)
        return delta(repository, space, make_filter(repository, where), seed)

    # The collection as a whole

    def info(self) -> Info:
        """Describe the collection.

        Returns:
            Its size, model, notions, fields and folders.
        """
        from hvdb.analysis.overview import overview

        return overview(self._opener.to_read())

    def collections(self) -> list[str]:
        """List hvdb's collections in this database.

        Returns:
            Their names.
        """
        return self._opener.store.collections()

    def check(self, *, repair: bool = False) -> CheckReport:
        """Verify the database's files, the documents, every point and the notions' vectors.

        Args:
            repair: Whether to rebuild what is damaged, from what is sound and from the photos.

        Returns:
            What was found, and what was repaired. Damage raises nothing.

        Raises:
            InputError: A repair needs the model's name, because the collection's record is lost.
        """
        from hvdb.ingest.repair import repair as check_and_repair
        from hvdb.transfer.check import inspect

        return check_and_repair(self._opener, self._model) if repair else inspect(self._opener).report()

    def delete(self) -> bool:
        """Delete the collection and its notions. An attached one is only detached.

        Returns:
            False if it was only detached.

        Raises:
            InputError: It belongs to another application, and is not attached.
        """
        from hvdb.transfer.attach import delete_collection

        return delete_collection(self._opener)

    def attach(self, *, path_field: str | None = None, image_root: StrPath | None = None) -> AttachReport:
        """Adopt a Qdrant collection that hvdb did not make, with the `model` and `vector` given to `open`.

        Args:
            path_field: The payload's field that holds each image's path. By default "path".
            image_root: The folder that relative paths start at.

        Returns:
            What was attached, and how well the model reproduces its vectors.

        Raises:
            InputError: Its distance does not suit hvdb, no point has the field, or hvdb made it.
            ModelError: The model does not reproduce the stored vectors.
        """
        from hvdb.transfer.attach import attach

        return attach(self._opener, self._model, path_field, image_root)

    def detach(self) -> None:
        """Remove all that hvdb added to an attached collection, and nothing else.

        Raises:
            InputError: The collection is not attached.
        """
        from hvdb.transfer.attach import detach

        detach(self._opener)

    def copy_to(self, target: Collection, *, layout: Layout | None = None, prune: bool = False) -> CopyReport:
        """Copy the points and notions to another database, and read them back.

        Args:
            target: A collection that does not exist yet, or an earlier copy of this one.
            layout: How a new one is stored.
            prune: Whether to remove the points and notions that only the target has.

        Returns:
            The counts.

        Raises:
            DamageError: This collection is damaged. The target has not been touched.
            ConflictError: The target is another collection.
        """
        from hvdb.transfer.copy import copy

        return copy(self._opener.to_read(), target._opener, layout or Layout(), prune=prune)
