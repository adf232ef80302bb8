"""Putting assets in, and taking them out."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Unpack

from hvdb.collection.handle import Handle
from hvdb.files import StrPath
from hvdb.ports import Layout, PrecisionChoice
from hvdb.progress import log
from hvdb.schema.limits import MAX_PIXELS

if TYPE_CHECKING:
    from hvdb.catalogue.catalogue import Metadata
    from hvdb.consent import Confirm
    from hvdb.ingest.options import IngestKeywords, MetadataSource, Paths
    from hvdb.ingest.report import IngestReport
    from hvdb.ingest.vector_shards import VectorSource


class Ingesting(Handle):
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
        ray: str | None = None,
    ) -> IngestReport:
        """Store what is new or changed under the paths. The collection remembers the folders.

        Args:
            *paths: Folders and files, or iterables of them. Each may be a URL, such as "s3://bucket/photos".
            metadata: A catalogue: a file or its URL, rows in memory as dictionaries, or a `Metadata` that
                also says how to read them. A list of files or of `Metadata` is applied in its order. The
                folders remember a file with its options, and use it when no other is given.
            exclude: Patterns of names or paths to leave out, such as "*.tmp.jpg" or "private/*". They
                add to those that the folders remember, unless one is "".
            prune: Whether to remove what is stored under the paths and is now gone, excluded, or dropped
                from its catalogue.
            confirm: Allows a prune that looks like an accident, a stored column to become text, and a
                catalogue that seems older than the files' names to overrule them. A function is given the
                doubt, and answers.
            shard: (I, N) takes only the Ith of N stable shares of the files.
            precision: "auto", "fp32", "fp16" or "int8". By default the collection's; "auto" for a new one.
            max_pixels: A larger picture is refused.
            layout: How a new collection is stored.
            videos: Whether to take videos, which the collection remembers. A new one takes them.
            reread: Whether to read unchanged files too. Only those that now decode differently are embedded.
            dry_run: Whether only to report what would be read, skipped and pruned.
            ray: Where Ray is to embed the files: "local", "auto" or a cluster's "HOST:PORT". A program that
                has called `ray.init` keeps that connection.

        Returns:
            The counts, and the files and rows that failed. A file that cannot be read raises nothing.

        Raises:
            NotFoundError: A path does not exist.
            InputError: The catalogue cannot be used, a prune was not confirmed, the collection belongs to
                another application, an extra is not installed, or a server or Ray cannot be reached.
            ModelError: The model cannot be run, here or on Ray's workers.
        """
        from hvdb.ingest.options import IngestOptions, as_sources
        from hvdb.ingest.pipeline import Pipeline
        from hvdb.sources.file_systems import FileSystems

        if metadata is not None and not paths:
            log.warning("A catalogue needs its pictures' folder. For the known folders, use refresh().")
        options = IngestOptions(
            metadata, prune, confirm, shard, precision, max_pixels, layout, videos, reread, dry_run, ray
        )
        return Pipeline(self._database, self._model, as_sources(paths, exclude), options, FileSystems()).run()

    def refresh(self, **options: Unpack[IngestKeywords]) -> IngestReport:
        """Ingest the folders that the collection knows, each with its excludes and catalogues.

        A folder that is missing or empty is taken for an unplugged drive, and passed over. A URL that cannot
        be listed is passed over too, and is among the report's failures.

        Args:
            **options: As for `ingest`, but no `exclude`.

        Returns:
            The report, as for `ingest`.

        Raises:
            InputError: The collection has no folders on record, or as for `ingest`.
        """
        from hvdb.ingest.options import IngestOptions
        from hvdb.ingest.refresh import refresh

        return refresh(self._database, self._model, IngestOptions(**options))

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
            *paths: Folders and files, or URLs, which are listed again every minute. By default, those that
                the collection knows.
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
        return watch(
            self._database, self._model, sources, IngestOptions(**options), stop or threading.Event()
        )

    def ingest_vectors(
        self,
        vectors: VectorSource,
        metadata: Metadata | Sequence[Metadata] | None = None,
        *,
        layout: Layout | None = None,
        confirm: Confirm = False,
    ) -> IngestReport:
        """Store embeddings that were made elsewhere. An asset that exists keeps its file.

        Args:
            vectors: A row for each asset: an array, a .npy, .npz or Parquet file, a folder of shards, or a
                list of these.
            metadata: For each, a catalogue with the same rows in the same order, and its `id_column`. A file
                or a folder that brings its own rows needs none, or one that names it and gives options.
            layout: How a new collection is stored.
            confirm: Allows a stored column to become text. A function is given the doubt, and answers.

        Returns:
            The counts.

        Raises:
            InputError: A vector or a row cannot be used. Nothing has been written.
        """
        from hvdb.ingest.vector_shards import shards_of
        from hvdb.ingest.vectors import ingest_vectors

        shards = shards_of(vectors, metadata)
        return ingest_vectors(self._database, self._model, shards, layout or Layout(), confirm)

    def remove(self, *targets: StrPath, confirm: Confirm = False) -> int:
        """Take assets out, until an ingest names their file or folder. No file is touched.

        If a removed file is gone from the disk and a copy of it is stored with no id or columns, the copy
        gets them.

        Args:
            *targets: Keys, files or folders. A catalogue's file is only forgotten.
            confirm: Whether a folder may go even if ids or columns go with it. A function is told how many,
                and answers.

        Returns:
            The number of assets that were removed, or lost a file.

        Raises:
            NotFoundError: A target matches nothing. Nothing has been removed.
            InputError: It was not confirmed.
        """
        from hvdb.ingest.removal import remove

        return remove(self._database.to_change_points("remove any"), targets, confirm)
