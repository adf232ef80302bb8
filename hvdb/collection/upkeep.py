"""Describing, checking, attaching, copying and deleting a collection."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from hvdb.collection.handle import Handle
from hvdb.files import StrPath
from hvdb.notions.indexing import lasting_effect
from hvdb.ports import Layout, PrecisionChoice
from hvdb.storage.model import CollectionModel

if TYPE_CHECKING:
    from hvdb.analysis.info import Info
    from hvdb.consent import Confirm
    from hvdb.maintenance.attach import AttachReport
    from hvdb.maintenance.check import CheckReport
    from hvdb.maintenance.copy import CopyReport


class Upkeep(Handle):
    def info(self) -> Info:
        """Describe the collection.

        Returns:
            Its size, model, notions, fields and folders.
        """
        from hvdb.analysis.info import collection_info

        return collection_info(self._database.to_read())

    def revision(self) -> str:
        """Find out whether the collection has changed, by comparing two answers.

        Returns:
            A text that changes with any write. On a server, it misses one that keeps the number of points,
            and touches no notion and none of the first 64 points.
        """
        from hvdb.analysis.info import collection_revision

        return collection_revision(self._database.to_read().store)

    def collections(self) -> list[str]:
        """List hvdb's collections in this database.

        Returns:
            Their names.
        """
        return self._database.store.collections()

    def check(self, *, repair: bool = False) -> CheckReport:
        """Verify the database's files, the documents, every point and the notions' vectors.

        Args:
            repair: Whether to rebuild what is damaged, from what is sound and from the photos.

        Returns:
            What was found, and what was repaired. Damage raises nothing.

        Raises:
            InputError: A repair needs the model's name, because the collection's record is lost.
        """
        from hvdb.maintenance.check import inspect
        from hvdb.maintenance.repair import repair as check_and_repair

        return check_and_repair(self._database, self._model) if repair else inspect(self._database).report()

    def delete(self) -> bool:
        """Delete the collection and its notions. An attached one is only detached.

        Returns:
            False if it was only detached.

        Raises:
            InputError: It belongs to another application, and is not attached.
        """
        from hvdb.maintenance.attach import delete_collection

        return delete_collection(self._database)

    def attach(self, *, path_field: str | None = None, image_root: StrPath | None = None) -> AttachReport:
        """Attach a Qdrant collection that hvdb did not make, with the `model` and `vector` given to `open`.

        Args:
            path_field: The payload's field that holds each image's path. By default "path".
            image_root: The folder that relative paths start at.

        Returns:
            What was attached, and how well the model reproduces its vectors.

        Raises:
            InputError: Its distance does not suit hvdb, no point has the field, or hvdb made it.
            ModelError: The model does not reproduce the stored vectors.
        """
        from hvdb.maintenance.attach import attach

        return attach(self._database, self._model, path_field, image_root)

    def detach(self) -> None:
        """Remove all that hvdb added to an attached collection, and nothing else.

        Raises:
            InputError: The collection is not attached.
        """
        from hvdb.maintenance.attach import detach

        detach(self._database)

    def index_fields(self, *fields: str) -> None:
        """Index fields for filters: those of an attached collection, or columns past the first 64.

        Args:
            fields: Their names, as in a filter.

        Raises:
            NotFoundError: There is no such field.
            ConflictError: One has an index of another kind, which a new one would replace.
        """
        from hvdb.where.indexes import index_fields

        index_fields(self._database.to_read(), fields)

    def why_no_stored_notions(self) -> str | None:
        """Find out whether notions have to be kept in files, as with an API key for this collection alone.

        Returns:
            The reason, or None if they can be stored.
        """
        return self._database.store.why_no_documents()

    def lasting_effect_of_indexing(self) -> str | None:
        """Find out whether `index_notion` would change an attached collection in a way that cannot be undone.

        Returns:
            What its own application would notice, or None.
        """
        return lasting_effect(self._database.to_keep_notions())

    def copy_to(
        self,
        target: Handle,
        *,
        layout: Layout | None = None,
        prune: bool = False,
        confirm: Confirm = False,
        model: StrPath | None = None,
        precision: PrecisionChoice = "auto",
    ) -> CopyReport:
        """Copy the points and notions to another database, and read them back.

        Args:
            target: A collection that does not exist yet, or an earlier copy of this one.
            layout: How a new one is stored.
            prune: Whether to remove the points and notions that only the target has.
            confirm: Allows a prune of over half of the target. A function is given the doubt, and answers.
            model: Move to this model: embed every file again, keep the keys and columns, and fit the notions
                again. Only this argument does that, never the model that `target` was opened with.
            precision: With `model`, as for `ingest`.

        Returns:
            The counts.

        Raises:
            DamageError: This collection is damaged. The target has not been touched.
            ConflictError: The target is another collection.
            InputError: A prune was not confirmed. The target has not been touched.
        """
        source, layout = self._database.to_read(), layout or Layout()
        if model:
            from hvdb.maintenance.reembed import copy_to_model

            new_model = CollectionModel(target._database.name, os.fspath(model), target._model.device)
            return copy_to_model(
                source, target._database, new_model, layout, precision, prune=prune, confirm=confirm
            )
        from hvdb.maintenance.copy import copy

        return copy(source, target._database, layout, prune=prune, confirm=confirm)
