"""Making and keeping notions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hvdb.collection.handle import Handle
from hvdb.files import StrPath
from hvdb.notions import indexing
from hvdb.notions.build_space import NotionRef, find_notion, stored_or_word
from hvdb.notions.compatibility import require_compatible
from hvdb.notions.creating import PromptSource, create_notion, from_prompts, refitted
from hvdb.notions.fitting import Method, Recipe
from hvdb.notions.notion import Notion
from hvdb.notions.prompts import Prompts
from hvdb.notions.stored import StoredNotions, check_name
from hvdb.where import Where, as_expressions

if TYPE_CHECKING:
    from hvdb.arrays import Array
    from hvdb.consent import Confirm
    from hvdb.notions.review import NotionReview
    from hvdb.notions.trained import TrainedNotion
    from hvdb.notions.trees import Tree
    from hvdb.training.settings import HeadSettings


class ManagingNotions(Handle):
    def fit_notion(
        self,
        name: str,
        prompts: PromptSource | None = None,
        *,
        embeddings: Array | None = None,
        method: Method | None = None,
        dim: int = 128,
        center: bool = True,
        seed: int = 0,
        label: str | None = None,
        complete: bool = True,
        where: Where = None,
    ) -> Notion:
        """Make a notion without storing it.

        Args:
            name: What to call it.
            prompts: Texts that differ only in what you care about: a list, a file, a `Prompts` or a `Tree`.
                Without any, the name is a word of the vocabulary, such as "mood".
            embeddings: A row for each prompt, if you have embedded them yourself.
            method: "balanced", "adaptive", "indirect" or "svd". By default "balanced".
            dim: The most dimensions to keep.
            center: Whether to subtract the collection's mean embedding first.
            seed: Seeds the method "indirect", and the layout of a tree.
            label: A column, or "folder". The assets that have a value there teach the notion too.
            complete: Whether "balanced" takes in the values that the prompts leave out, and sets apart the
                pictures that none suits. Not with `embeddings`, `label` or a tree.
            where: Expressions that choose the pictures to fit it to, now and at each refit.

        Returns:
            The notion, which `search` takes as it is.

        Raises:
            InputError: The name, the prompts or a setting cannot be used, or the collection is empty.
        """
        repository = self._database.to_read()
        recipe = Recipe(method or "balanced", dim, center, seed, label, complete, as_expressions(where))
        prompts = Prompts.from_word(name) if prompts is None else prompts
        return from_prompts(repository, self._model, check_name(name), prompts, recipe, embeddings)

    def create_notion(
        self,
        name: str,
        prompts: PromptSource | None = None,
        *,
        embeddings: Array | None = None,
        method: Method | None = None,
        dim: int = 128,
        center: bool = True,
        seed: int = 0,
        label: str | None = None,
        complete: bool = True,
        where: Where = None,
        index: bool = True,
        replace: bool = False,
    ) -> Notion:
        """Make a notion and store it with the collection. A warning is logged if it is unlikely to help.

        Args:
            name: What to call it.
            prompts: Texts that differ only in what you care about: a list, a file, a `Prompts` or a `Tree`.
                Without any, the name is a word of the vocabulary, such as "mood".
            embeddings: A row for each prompt, if you have embedded them yourself.
            method: "balanced", "adaptive", "indirect" or "svd". By default "balanced".
            dim: The most dimensions to keep.
            center: Whether to subtract the collection's mean embedding first.
            seed: Seeds the method "indirect", and the layout of a tree.
            label: A column, or "folder". The assets that have a value there teach the notion too.
            complete: Whether "balanced" takes in the values that the prompts leave out, and sets apart the
                pictures that none suits. Not with `embeddings`, `label` or a tree.
            where: Expressions that choose the pictures to fit it to, now and at each refit.
            index: Whether to give each point a vector for it, which makes search quick. In an attached
                collection that waits for `index_notion`.
            replace: Whether to replace a notion of the same name.

        Returns:
            The stored notion.

        Raises:
            ConflictError: The name is in use.
            InputError: The name, the prompts or a setting cannot be used, or the collection is empty.
        """
        repository = self._database.to_change_notions()
        recipe = Recipe(method or "balanced", dim, center, seed, label, complete, as_expressions(where))
        prompts = Prompts.from_word(name) if prompts is None else prompts
        return create_notion(
            repository, self._model, name, prompts, recipe, embeddings, index=index, overwrite=replace
        )

    def edit_notion(self, name: str, prompts: PromptSource) -> Notion:
        """Fit a stored notion to other prompts, with its own templates, labels and settings.

        Args:
            name: A stored notion.
            prompts: As for `fit_notion`. One that fills the notion's first template is put into the others.

        Returns:
            The new notion, which `store_notion` stores. If the prompts are the same, the notion itself.

        Raises:
            InputError: There is no such notion, it was trained, or the prompts cannot be used.
        """
        from hvdb.notions.editing import edited

        repository = self._database.to_read()
        return edited(repository, self._model, StoredNotions(repository).get(name), prompts)

    def store_notion(
        self, notion: Notion, *, name: str | None = None, index: bool = True, replace: bool = False
    ) -> Notion:
        """Store a notion from `fit_notion` or `edit_notion`.

        Args:
            notion: The notion.
            name: What to call it. By default, its own name.
            index: Whether to give each point a vector for it.
            replace: Whether to replace a notion of the same name.

        Returns:
            The stored notion.

        Raises:
            ConflictError: The name is in use.
            ModelError: It was made for another model.
        """
        repository = self._database.to_change_notions()
        notion = require_compatible(repository, self._model, notion.renamed(name))
        indexing.require_free_name(repository, notion.name, overwrite=replace)
        return indexing.install(repository, notion, index=index, overwrite=replace)

    def prompts_from(self, *columns: str, templates: str | Sequence[str] = ()) -> Prompts | Tree:
        """Make prompts from the values that the assets have in a column, for `create_notion`.

        Args:
            columns: A column or "folder". Several make a tree, with the broadest first.
            templates: Sentences with {} where a value goes. By default, "a photo of {}".

        Returns:
            Prompts, or a tree if there are several columns or the values are like "Shoes > Heels".

        Raises:
            InputError: A column does not exist, or has too few or too many values.
        """
        from hvdb.notions.columns import from_columns

        return from_columns(self._database.to_read(), columns, templates)

    def tree_from(self, word: str, *, where: Where = None) -> Tree:
        """Make a tree of the kinds of a thing that the pictures show, for `create_notion`.

        Args:
            word: One of the vocabulary's kinds, such as "animal".
            where: Expressions that choose the pictures.

        Returns:
            The tree.

        Raises:
            InputError: The vocabulary lacks the word, or the pictures show no kinds within its kinds.
        """
        from hvdb.notions.from_words import word_tree

        return word_tree(self._database.to_read(), self._model, word, as_expressions(where))

    def review_notion(self, notion: NotionRef) -> NotionReview:
        """Find how a notion sees the collection, from a sample of it. This needs no labels.

        Args:
            notion: A stored notion's name, a notion file or a notion.

        Returns:
            How many pictures go to each prompt, which prompts are of no use, and whether to trust it.

        Raises:
            InputError: There is no such notion, it has no prompts, or the collection is empty.
        """
        from hvdb.notions.review import review

        repository = self._database.to_read()
        return review(repository, find_notion(repository, self._model, notion))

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

        repository = self._database.to_change_notions()
        settings = settings or HeadSettings()
        return train_notion(repository, self._model, name, label, where, settings, overwrite=replace)

    def notions(self) -> list[Notion]:
        """List the stored notions.

        Returns:
            The notions, by name.
        """
        return StoredNotions(self._database.to_read()).all()

    def notion(self, name: str) -> Notion:
        """Look up a stored notion.

        Args:
            name: Its name.

        Returns:
            The notion.

        Raises:
            NotFoundError: There is none of this name.
        """
        return StoredNotions(self._database.to_read()).get(name)

    def find_notion(self, name: str) -> Notion:
        """Look up a stored notion or, if there is none of this name, fit one to a word of the vocabulary.

        Args:
            name: It is never read as a path.

        Returns:
            The notion. Nothing is stored.

        Raises:
            NotFoundError: It is neither.
        """
        return stored_or_word(self._database.to_read(), self._model, name)

    def index_notion(self, name: str, *, confirm: Confirm = False) -> Notion:
        """Fit a notion to the collection as it is now, and give each point its vector.

        Searches keep working meanwhile, and the vector keeps its name.

        Args:
            name: A stored notion.
            confirm: Allows a lasting change to another application's unnamed vector. A function is told of
                the change, and answers.

        Returns:
            The notion as it now is.

        Raises:
            NotFoundError: There is none of this name.
            InputError: A lasting change was not confirmed.
            ConflictError: Someone else replaced or deleted it meanwhile.
        """
        repository = self._database.to_change_notions()
        notion = StoredNotions(repository).get(name)
        indexing.require_indexable(repository, name, confirm)
        return indexing.reindex(repository, refitted(repository, notion))

    def delete_notion(self, name: str) -> None:
        """Delete a stored notion and its vector.

        Args:
            name: Its name.

        Raises:
            NotFoundError: There is none of this name.
        """
        indexing.delete_notion(self._database.to_change_notions(), name)

    def export_notion(self, name: str, path: StrPath) -> None:
        """Write a stored notion to one small file. From then on no ingest fits it again.

        Args:
            name: Its name.
            path: A new file, or a notion's file to replace.

        Raises:
            InputError: There is no such notion or folder, or the file exists and is not a notion.
        """
        from hvdb.notions.staleness import export_notion

        export_notion(self._database.to_read(), name, path)

    def import_notion(
        self, path: StrPath, *, name: str | None = None, index: bool = True, replace: bool = False
    ) -> Notion:
        """Store a notion from a file. No ingest fits it again.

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
        return self.store_notion(Notion.load(path), name=name, index=index, replace=replace)
