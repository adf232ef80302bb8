"""Tables about the whole collection: neighbours, tags, doubtful labels, and the vectors themselves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

from hvdb.collection.handle import Handle
from hvdb.files import StrPath
from hvdb.notions.build_space import NotionChoice, NotionRef, find_notion, make_space, stored_or_word
from hvdb.search.request import NeighbourOptions, neighbour_request
from hvdb.where import Where, as_expressions, make_filter

if TYPE_CHECKING:
    from hvdb.analysis.audit import Doubt
    from hvdb.analysis.neighbours import Neighbour
    from hvdb.maintenance.export import ExportReport
    from hvdb.notions.tags import Tag


class Results(Handle):
    def neighbours(self, *, of: Where = None, **options: Unpack[NeighbourOptions]) -> Iterator[Neighbour]:
        """Find every asset's nearest others, as a search by its key would, and much sooner.

        Args:
            of: A filter on the assets that get neighbours. By default all do.
            **options: `k`, `notion`, `ignore`, `prompts`, `where`, `same`, `different`, `min_score`,
                `rerank` and `diverse`, as for `search`. So `where` says which assets may be neighbours.

        Returns:
            The pairs, by key and then by rank. They are found as you take them.

        Raises:
            InputError: An option cannot be used, or there are more than a million pictures.
        """
        from hvdb.analysis.neighbours import find_neighbours

        return find_neighbours(self._database.to_read(), self._model, neighbour_request(options), of)

    def write_neighbours(self, out: StrPath, *, of: Where = None, **options: Unpack[NeighbourOptions]) -> int:
        """Write what `neighbours` gives to a table, which appears whole or not at all.

        Args:
            out: A .csv, .jsonl or .parquet file. An earlier table of neighbours is replaced.
            of: As for `neighbours`.
            **options: As for `neighbours`.

        Returns:
            The number of rows.

        Raises:
            InputError: As for `neighbours`, or the file exists and holds something else.
        """
        from hvdb.analysis.neighbours import write_neighbours

        return write_neighbours(self._database.to_read(), self.neighbours(of=of, **options), out)

    def tags(self, notion: NotionRef, *, min_confidence: float = 0.0, where: Where = None) -> Iterator[Tag]:
        """Give each asset the nearest of a notion's prompts, or None if none applies. Nothing is stored.

        Args:
            notion: A stored notion's name, a notion's file, a word of the vocabulary or a `Notion`.
            min_confidence: An asset with less, from 0 to 1, gets None for its tag.
            where: The assets to tag.

        Returns:
            A model-labelled tag for each asset. They are made as you take them.

        Raises:
            InputError: The notion does not exist or has no prompts, or the confidence is out of range.
        """
        from hvdb.notions.tags import Tagger, tag_assets

        repository = self._database.to_read()
        tagger = Tagger(find_notion(repository, self._model, notion), min_confidence)
        return tag_assets(repository, tagger, make_filter(repository, where))

    def write_tags(
        self, notion: NotionRef, out: StrPath, *, min_confidence: float = 0.0, where: Where = None
    ) -> int:
        """Write what `tags` gives to a table, which appears whole or not at all.

        Args:
            notion: As for `tags`.
            out: A .csv, .jsonl or .parquet file. An earlier table of tags is replaced.
            min_confidence: As for `tags`.
            where: As for `tags`.

        Returns:
            The number of rows.

        Raises:
            InputError: As for `tags`, or the file exists and holds something else.
        """
        from hvdb.notions.tags import write_tags

        return write_tags(self.tags(notion, min_confidence=min_confidence, where=where), out)

    def store_tags(
        self, notion: str, column: str, *, min_confidence: float = 0.0, where: Where = None
    ) -> dict[str | None, int]:
        """Store the assets' tags in a column, which filters can use and later ingests keep filled.

        Args:
            notion: A stored notion's name, or a word of the vocabulary, whose notion is then stored.
            column: A new column, or one of earlier tags. The confidences go in COLUMN_confidence.
            min_confidence: An asset with less, from 0 to 1, is left blank.
            where: Expressions that choose the assets to tag, now and later. The others are left blank.

        Returns:
            How many assets have each tag, with the blanks last, under None.

        Raises:
            ConflictError: The column is your own, or one of hvdb's fields.
            InputError: As for `tags`, or the collection belongs to another application.
        """
        from hvdb.notions.tag_columns import store_tags

        repository = self._database.to_change_points("add a column")
        found = stored_or_word(repository, self._model, notion)
        return store_tags(repository, found, column, min_confidence, as_expressions(where))

    def remove_tags(self, column: str) -> None:
        """Take a column of tags, and its confidences, out of the collection.

        Args:
            column: One that `store_tags` made.

        Raises:
            NotFoundError: There is no such column of tags. Your own columns are never removed.
        """
        from hvdb.notions.tag_columns import remove_tags

        remove_tags(self._database.to_change_points("remove a column"), column)

    def audit(
        self, label: str, *, notion: NotionChoice = None, where: Where = None, out: StrPath | None = None
    ) -> list[Doubt]:
        """Find the assets whose label their pictures contradict. Nothing is changed.

        Args:
            label: A column, or "folder". A label that fewer than four assets have is not judged.
            notion: The kind of likeness that the label is about, which decides who an asset's neighbours are.
            where: The assets to compare. Each counts by its first part.
            out: A .csv, .jsonl or .parquet file to write the result to as well.

        Returns:
            The doubtful assets with their likely labels, the most doubtful first.

        Raises:
            InputError: There are too few labels, or more than a million assets, or `out` cannot be used.
        """
        from hvdb.analysis.audit import audit

        repository = self._database.to_read()
        space = make_space(repository, self._model, notion)
        return audit(repository, space, label, make_filter(repository, where), out)

    def export(
        self,
        *,
        vectors: StrPath | None = None,
        metadata: StrPath | None = None,
        notion: NotionChoice = None,
        where: Where = None,
    ) -> ExportReport:
        """Write the vectors and the rows, one of each for every part. `ingest_vectors` takes them back.

        Args:
            vectors: A .npy file, for an array of float32.
            metadata: A .csv, .jsonl or .parquet file, with the key in the column `id`.
            notion: Write the vectors in this notion's space. By default they are the model's own.
            where: The parts to write.

        Returns:
            The counts.

        Raises:
            InputError: No file is named, or the table exists and is not an earlier export.
        """
        from hvdb.maintenance.export import export

        repository = self._database.to_read()
        space = make_space(repository, self._model, notion)
        return export(repository, space, make_filter(repository, where), vectors, metadata)
