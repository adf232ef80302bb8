"""Looking at the collection as a whole."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from hvdb.collection.handle import Handle
from hvdb.files import StrPath
from hvdb.notions.build_space import NotionChoice, NotionRef, find_notion, make_space
from hvdb.notions.creating import PromptSource
from hvdb.search import flow
from hvdb.search.images import read_image
from hvdb.search.request import Query
from hvdb.where import Where, make_filter

if TYPE_CHECKING:
    from PIL.Image import Image

    from hvdb.analysis.evaluation import EvalRow
    from hvdb.analysis.overview import Overview
    from hvdb.analysis.saliency import Explanation
    from hvdb.analysis.tree_map import TreeMap
    from hvdb.duplicates.groups import DuplicateFinder, DuplicateGroup
    from hvdb.geometry.delta import Hyperbolicity


class Analysing(Handle):
    def duplicates(
        self,
        *,
        threshold: float | None = None,
        tolerance: float | None = None,
        where: Where = None,
        reuse: bool = False,
    ) -> list[DuplicateGroup]:
        """Group exact and near duplicates, and confirm them on their files. Nothing is deleted.

        Args:
            threshold: The least cosine between two that are compared at all.
            tolerance: The most that their stored 8 × 8 versions may differ. 255 groups look-alikes too,
                and confirms nothing.
            where: The assets to look among.
            reuse: Whether to trust what earlier calls with `reuse` found out about a file, for as long as its
                size and its times stay the same. Otherwise every file that may be a duplicate is read.

        Returns:
            The groups, largest first. A group's `extras` are the files that its best one makes needless.

        Raises:
            InputError: A setting is out of range, or there are too many pictures.
        """
        from hvdb.duplicates.groups import DuplicateFinder

        repository, finder = self._database.to_read(), self._duplicate_finder if reuse else DuplicateFinder()
        return finder.find(repository, make_filter(repository, where), threshold, tolerance)

    @cached_property
    def _duplicate_finder(self) -> DuplicateFinder:
        from hvdb.duplicates.groups import DuplicateFinder

        return DuplicateFinder()

    def evaluate(
        self,
        label: str,
        *,
        notions: Sequence[NotionRef] = (),
        where: Where = None,
        rerank: bool = True,
        baselines: bool = False,
        seeds: int | None = None,
        queries: int | None = None,
    ) -> list[EvalRow]:
        """Score plain search and notions by how well they find the assets with the query's label.

        Args:
            label: A column, or "folder".
            notions: Stored notions' names, notion files or notions.
            where: The assets to score on. Each counts by its first part.
            rerank: Whether to add a re-ranked row for each.
            baselines: Whether to add the baselines of the InDiReCT paper, which take minutes.
            seeds: How many seeds to fit a tree, an "indirect" notion or a baseline with. By default, one for
                a notion and five for a baseline.
            queries: The most queries to score. By default all up to 10,000 assets, and a sample of more.

        Returns:
            A row for each way of searching.

        Raises:
            InputError: No two assets share a label, or there are more than a million.
        """
        from hvdb.analysis.evaluation import evaluate_collection

        repository = self._database.to_read()
        rows = make_filter(repository, where)
        return evaluate_collection(
            repository,
            self._model,
            label,
            notions,
            rows,
            rerank=rerank,
            baselines=baselines,
            seeds=seeds,
            queries=queries,
        )

    def nearest_prompts(
        self,
        query: Query,
        notion: NotionChoice = None,
        *,
        ignore: NotionRef | None = None,
        prompts: PromptSource | None = None,
        count: int = 3,
    ) -> dict[str, list[tuple[str, float]]]:
        """Find the prompts that describe a query best.

        Args:
            query: An image, a vector, a `Text` or an `Id`.
            notion: One notion or several, as for `search`.
            ignore: A notion whose kind of likeness should not count.
            prompts: Prompts for a notion that is not stored.
            count: How many to give of each notion.

        Returns:
            For each notion's name, its nearest prompts with their cosines.

        Raises:
            NotFoundError: A file, key or notion does not exist.
        """
        repository = self._database.to_read()
        space = make_space(repository, self._model, notion, ignore, prompts)
        return flow.nearest_prompts(repository, self._model, space, query, count)

    def explain(
        self,
        image: StrPath | bytes | Image,
        notion: NotionChoice = None,
        *,
        ignore: NotionRef | None = None,
        prompts: PromptSource | None = None,
    ) -> Explanation:
        """Find where in an image a notion looks, compared with plain search.

        Args:
            image: A path, a file's bytes or a PIL image.
            notion: One notion or several, as for `search`.
            ignore: A notion whose kind of likeness should not count.
            prompts: Prompts for a notion that is not stored.

        Returns:
            The map of it, which can draw itself.

        Raises:
            InputError: No notion is given, or the image cannot be read.
        """
        from hvdb.analysis.saliency import SIDE, explain

        repository = self._database.to_read()
        space = make_space(repository, self._model, notion, ignore, prompts)
        return explain(self._model.encoder(repository.record), space, read_image(image, SIDE))

    def plot(self, *, notion: NotionChoice = None, label: str | None = None, where: Where = None) -> Image:
        """Draw up to 10,000 assets in two dimensions, and a tree or another ball on the Poincaré disk.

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

        repository = self._database.to_read()
        space = make_space(repository, self._model, notion)
        return plot(repository, space, label, make_filter(repository, where))

    def tree_map(self, notion: NotionRef, *, where: Where = None) -> TreeMap:
        """Lay a tree out on the Poincaré disk as `plot` does, with up to 3,000 assets, for you to draw.

        Args:
            notion: A tree: a stored notion's name, a notion's file or a `Notion`.
            where: The assets to place.

        Returns:
            The places of its nodes and of the assets.

        Raises:
            InputError: The notion does not exist or is not a tree, or the filter cannot be used.
        """
        from hvdb.analysis.tree_map import tree_map

        repository = self._database.to_read()
        return tree_map(
            repository, find_notion(repository, self._model, notion), make_filter(repository, where)
        )

    def overview(self, *, where: Where = None) -> Overview:
        """Find what the collection holds: named groups within groups, and the words by which it varies.

        Args:
            where: The assets to look at. Of more than 10,000, a sample is taken.

        Returns:
            The groups, whose names are model-labelled, and the words.

        Raises:
            ModelError: The model has no text side.
        """
        from hvdb.analysis.overview import overview

        repository = self._database.to_read()
        return overview(repository, self._model, make_filter(repository, where))

    def overview_map(self, *, where: Where = None) -> TreeMap:
        """Lay the groups of `overview` out on the Poincaré disk, with up to 3,000 assets.

        Args:
            where: As for `overview`.

        Returns:
            The places of the groups and of the assets.

        Raises:
            ModelError: The model has no text side.
        """
        from hvdb.analysis.overview import overview_map

        repository = self._database.to_read()
        return overview_map(repository, self._model, make_filter(repository, where))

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

        repository = self._database.to_read()
        space = make_space(repository, self._model, notion)
        return delta(repository, space, make_filter(repository, where), seed)
