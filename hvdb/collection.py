"""The public facade. The command line and the web page only call this."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np

from hvdb import registry
from hvdb.errors import ImageError, InputError
from hvdb.files import StrPath, default_database
from hvdb.media import MAX_PIXELS
from hvdb.notions import indexing, making
from hvdb.notions.fitting import Method, Recipe
from hvdb.notions.notion import Notion
from hvdb.notions.shelf import check_name
from hvdb.notions.space import NotionChoice, NotionRef, find_notion, make_space
from hvdb.ports import Connection, Device, FieldKind, Layout, PrecisionChoice
from hvdb.repository.backend import Backend, embeddings
from hvdb.repository.where import Where, known_fields, make_filter
from hvdb.search import flow, hits
from hvdb.search.flow import SearchOptions
from hvdb.search.hits import Hit
from hvdb.search.queries import Id, Query, Text, read_query_image, resolve

# What a search does not need is imported by the method that does, to keep the command quick to start.
if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb.analysis.duplicates import DuplicateGroup
    from hvdb.analysis.evaluation import EvalRow
    from hvdb.analysis.saliency import Explanation
    from hvdb.arrays import Array
    from hvdb.geometry.delta import Hyperbolicity
    from hvdb.ingest.prune import Confirm
    from hvdb.ingest.report import IngestReport
    from hvdb.notions.trained import TrainedNotion
    from hvdb.tables.catalogue import Metadata
    from hvdb.training.settings import HeadSettings
    from hvdb.transfer.attach import AttachReport
    from hvdb.transfer.copy import CopyReport

_PLOTTED_POINTS = 10_000


@dataclass(frozen=True)
class Info:
    db: str
    collection: str
    points: int
    model: str | None
    reads_text: bool
    dim: int
    geometry: str
    adopted: bool
    notions: list[str]
    fields: dict[str, FieldKind]


def open(
    db: StrPath | object | None = None,
    collection: str = "default",
    *,
    model: StrPath | None = None,
    device: Device = "auto",
    vector: str | None = None,
    connection: Connection | None = None,
) -> Collection:
    """Open a collection in a folder, at a URL or through a QdrantClient. Nothing is made until an ingest.

    `model` is needed once, for a new collection. `vector` picks among those of one that hvdb did not make.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"The device is auto, cpu or cuda, not {device!r}.")
    store = registry.open_store(db or default_database(), collection, connection or Connection())
    return Collection(Backend(store, collection, os.fspath(model) if model else None, device, vector))


class Collection:
    """Images, their notions and the ways to search them. Safe to search from several threads."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, backend.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def location(self) -> str:
        """The database's folder or address."""
        return self._store.location

    def close(self) -> None:
        """Let go of the database. A client of your own stays open."""
        self._store.close()

    # Points

    def ingest(
        self,
        *paths: StrPath,
        metadata: StrPath | Metadata | None = None,
        exclude: Sequence[str] = (),
        prune: bool = False,
        confirm: Confirm = False,
        shard: tuple[int, int] = (1, 1),
        precision: PrecisionChoice | None = None,
        max_pixels: int = MAX_PIXELS,
        layout: Layout | None = None,
    ) -> IngestReport:
        """Embed what is new or changed under the paths. `confirm` allows a prune that looks accidental."""
        from hvdb.ingest.photos import IngestOptions, PhotoIngest
        from hvdb.tables.catalogue import Metadata

        table = metadata if metadata is None or isinstance(metadata, Metadata) else Metadata(metadata)
        patterns = [exclude] if isinstance(exclude, str) else exclude
        options = IngestOptions(
            table, patterns, prune, confirm, shard, precision, max_pixels, layout or Layout()
        )
        return PhotoIngest(self._backend, paths, options).run()

    def ingest_vectors(
        self, vectors: StrPath | Array, metadata: Metadata, *, layout: Layout | None = None
    ) -> IngestReport:
        """Store embeddings made elsewhere: an array or a .npy file, with a CSV row for each."""
        from hvdb.ingest.vectors import ingest_vectors

        return ingest_vectors(self._backend, vectors, metadata, layout or Layout())

    def remove(self, *targets: StrPath) -> int:
        """Take out keys, files or folders, and return the number of points. No file is touched."""
        from hvdb.ingest.prune import remove

        self._backend.record()
        self._backend.own_record("remove any")
        return remove(self._store, targets)

    def get(self, key: str | int) -> Hit:
        return hits.get(self._backend, key)

    def browse(
        self, *, where: Where = None, limit: int = 100, cursor: str | None = None
    ) -> tuple[list[Hit], str | None]:
        """A page of points in a stable order, and the cursor of the next page."""
        return hits.browse(self._backend, where, limit, cursor)

    def thumbnail(self, key: str | int, size: int = 320) -> bytes:
        """A point's image as a JPEG."""
        from hvdb.media.thumbnails import thumbnail

        if not (path := self.get(key).path):
            raise ImageError(f"The point {key!r} has no image file.")
        return thumbnail(path, size)

    # Notions

    def fit_notion(
        self,
        name: str,
        prompts: making.PromptSource,
        *,
        embeddings: Array | None = None,
        method: Method = "adaptive",
        dim: int = 128,
        center: bool = True,
        seed: int = 0,
    ) -> Notion:
        """Make a notion without storing it. `prompts` is a list, a file or a `Prompts`."""
        recipe = Recipe(method, dim, center, seed)
        return making.from_prompts(
            self._backend, self._backend.record(), check_name(name), prompts, recipe, embeddings
        )

    def create_notion(
        self,
        name: str,
        prompts: making.PromptSource,
        *,
        embeddings: Array | None = None,
        method: Method = "adaptive",
        dim: int = 128,
        center: bool = True,
        seed: int = 0,
        index: bool = True,
        replace: bool = False,
    ) -> Notion:
        """Fit a notion and store it. In an adopted collection it waits for `index_notion`."""
        self._require_free(name, replace)
        notion = self.fit_notion(
            name, prompts, embeddings=embeddings, method=method, dim=dim, center=center, seed=seed
        )
        return self._install(notion, index, replace)

    def train_notion(
        self,
        name: str,
        label: str,
        *,
        where: Where = None,
        settings: HeadSettings | None = None,
        replace: bool = False,
    ) -> TrainedNotion:
        """Train a head on stored embeddings. `where` picks the training rows; all points get the notion."""
        from hvdb.notions.trained import train_notion
        from hvdb.training.settings import HeadSettings

        self._require_free(name, replace)
        backend, record = self._backend, self._backend.record()
        rows = make_filter(backend, record, where)
        result = train_notion(backend, record, name, label, rows, settings or HeadSettings(), backend.device)
        return dataclasses.replace(result, notion=self._install(result.notion, True, replace))

    def notions(self) -> list[Notion]:
        self._backend.record()
        return self._backend.shelf.all()

    def notion(self, name: str) -> Notion:
        self._backend.record()
        return self._backend.shelf.get(name)

    def index_notion(self, name: str) -> Notion:
        """Fit the notion to the collection as it is now, and give every point its named vector."""
        backend, record = self._backend, self._backend.writable_record()
        return indexing.reindex(backend, record, making.refitted(backend, record, backend.shelf.get(name)))

    def delete_notion(self, name: str) -> None:
        self._backend.writable_record()
        self._backend.shelf.remove(name)
        indexing.drop_unused_vectors(self._backend)

    def export_notion(self, name: str, path: StrPath) -> None:
        self.notion(name).save(path)

    def import_notion(
        self, path: StrPath, *, name: str | None = None, index: bool = True, replace: bool = False
    ) -> Notion:
        notion = Notion.load(path).renamed(name)
        self._require_free(notion.name, replace)
        return self._install(
            making.require_fit(self._backend, self._backend.record(), notion), index, replace
        )

    def _require_free(self, name: str, replace: bool) -> None:
        check_name(name)
        self._backend.writable_record()
        if not replace:
            indexing.require_free_name(self._backend, name)

    def _install(self, notion: Notion, index: bool, replace: bool) -> Notion:
        record = self._backend.writable_record()
        return indexing.install(
            self._backend, record, notion, index=index and not record.adoption, overwrite=replace
        )

    # Searching

    def search(
        self,
        query: Query | None = None,
        *,
        text: str | None = None,
        id: str | int | None = None,
        **options: Unpack[SearchOptions],
    ) -> list[Hit]:
        """The nearest images to a path, a PIL image, a vector, a text or a stored point."""
        queries: list[Query] = [] if query is None else [query]
        queries += [] if text is None else [Text(text)]
        queries += [] if id is None else [Id(id)]
        if len(queries) > 1:
            raise InputError("Give one of an image, `text` and `id`. To combine them, use `like`.")
        return flow.search(self._backend, queries, **options)[0]

    def search_many(self, queries: Iterable[Query], **options: Unpack[SearchOptions]) -> list[list[Hit]]:
        """Many searches in shared round trips. Wrap texts in `Text` and keys in `Id`."""
        queries = list(queries)
        return flow.search(self._backend, queries, **options) if queries else []

    def duplicates(
        self, *, threshold: float | None = None, tolerance: float | None = None, where: Where = None
    ) -> list[DuplicateGroup]:
        """Groups with a cosine of `threshold` or more, whose pixels differ by `tolerance` or less."""
        from hvdb.analysis.duplicates import TOLERANCE, find_duplicates

        record = self._backend.record()
        rows = make_filter(self._backend, record, where)
        return find_duplicates(
            self._backend, record, rows, threshold, TOLERANCE if tolerance is None else tolerance
        )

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
        """Score plain search and each notion against a field, or against "folder"."""
        from hvdb.analysis.evaluation import evaluate, evaluate_baselines
        from hvdb.repository.labels import labelled_points

        backend, record = self._backend, self._backend.record()
        chosen = [find_notion(backend, record, each) for each in notions]
        _, labels, vectors = labelled_points(backend, record, label, make_filter(backend, record, where))
        rows = evaluate(vectors, labels, record.curvature, chosen, rerank=rerank)
        return rows + evaluate_baselines(vectors, labels, chosen, backend.device) if baselines else rows

    def nearest_prompts(
        self,
        query: Query,
        notion: NotionChoice = None,
        *,
        prompts: making.PromptSource | None = None,
        count: int = 3,
    ) -> dict[str, list[tuple[str, float]]]:
        """For each notion, the prompts that describe the query best, with their cosines."""
        record = self._backend.record()
        space = make_space(self._backend, record, notion, prompts=prompts)
        (resolved,) = resolve(self._backend, record, [query])
        return space.ranked_prompts(resolved.point_in(space), count)

    def explain(
        self,
        image: StrPath | bytes | Image,
        notion: NotionChoice = None,
        *,
        prompts: making.PromptSource | None = None,
    ) -> Explanation:
        """Where in the image the notion looks, compared with plain search."""
        from hvdb.analysis.saliency import SIDE, explain

        record = self._backend.record()
        space = make_space(self._backend, record, notion, prompts=prompts)
        if not space.parts:
            raise InputError("Name the notion to explain.")
        return explain(self._backend.encoder(record), space, read_query_image(image, SIDE))

    def plot(self, *, notion: NotionChoice = None, label: str | None = None, where: Where = None) -> Image:
        """Up to 10,000 points in two dimensions; a hyperbolic space on the Poincaré disk."""
        from hvdb.analysis.charts import scatter
        from hvdb.repository.labels import label_reader

        backend, record = self._backend, self._backend.record()
        space, read = (
            make_space(backend, record, notion),
            label_reader(backend, record, label) if label else None,
        )
        batches = list(
            backend.sample_points(record, _PLOTTED_POINTS, make_filter(backend, record, where), payload=True)
        )
        if not batches:
            raise InputError("There are no points to draw.")
        points = space.embed(
            embeddings(record, np.concatenate([each.vectors[record.vector] for each in batches]))
        )
        labels = (
            [
                read(*point) or "(none)"
                for each in batches
                for point in zip(each.ids, each.payloads, strict=True)
            ]
            if read
            else None
        )
        title = " + ".join(part.name for part, _ in space.parts) or "plain"
        return scatter(points, labels, space.curvature, f"{backend.name}: {title}")

    def delta(self, *, notion: NotionChoice = None, where: Where = None, seed: int = 0) -> Hyperbolicity:
        """How tree-like the collection is, and the curvature that this suggests."""
        from hvdb.geometry.delta import hyperbolicity

        backend, record = self._backend, self._backend.record()
        space = make_space(backend, record, notion)
        points = space.embed(backend.sample(record, _PLOTTED_POINTS, make_filter(backend, record, where)))
        return hyperbolicity(points, space.curvature, seed=seed)

    # The collection as a whole

    def info(self) -> Info:
        backend, record = self._backend, self._backend.record()
        return Info(
            db=self._store.location,
            collection=backend.name,
            points=self._store.count(),
            model=record.model.name if record.model else None,
            reads_text=bool(record.model and record.model.reads_text),
            dim=record.dim,
            geometry="hyperbolic" if record.curvature else "spherical",
            adopted=record.adoption is not None,
            notions=backend.shelf.names(),
            fields={name: kind for name, (_, kind) in known_fields(backend, record).items()},
        )

    def collections(self) -> list[str]:
        """The names of all of hvdb's collections in this database."""
        return self._store.collections()

    def delete(self) -> bool:
        """Delete the collection and its notions. An adopted one is only detached, and False is returned."""
        record = self._backend.stored_record()
        if not record and self._backend.name not in self.collections():
            self._backend.writable_record()  # says whether it is missing or someone else's
        if record and record.adoption:
            self.detach()
            return False
        self._store.drop(
            keep_points=record is None
        )  # with no record, nothing shows that the points are hvdb's
        return True

    def attach(self, *, path_field: str | None = None, image_root: StrPath | None = None) -> AttachReport:
        """Adopt a Qdrant collection that hvdb did not make, with the `model` and `vector` given to `open`."""
        from hvdb.transfer.attach import attach

        return attach(self._backend, path_field, image_root)

    def detach(self) -> None:
        """Remove all that hvdb added to an adopted collection, and nothing else."""
        from hvdb.transfer.attach import detach

        detach(self._backend)

    def copy_to(self, target: Collection, *, layout: Layout | None = None, prune: bool = False) -> CopyReport:
        """Copy points and notions, and read them back. `prune` removes points that only the target has."""
        from hvdb.transfer.copy import copy

        return copy(self._backend, target._backend, layout or Layout(), prune=prune)
