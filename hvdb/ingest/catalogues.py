"""The catalogues of an ingest: the one that it is given, or else those that its folders remember."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

import xxhash
from msgspec.structs import asdict, replace

from hvdb.consent import Confirm, is_confirmed, refusal
from hvdb.errors import InputError, NotFoundError
from hvdb.files import absolute, is_url
from hvdb.ingest.options import IngestOptions, MetadataSource
from hvdb.ingest.scope import Scope
from hvdb.ports import FieldKind, Payload, Store
from hvdb.progress import log
from hvdb.schema.columns import common_kind
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Failure
from hvdb.sources.folders import is_under
from hvdb.sources.remote.allowed import is_allowed
from hvdb.sources.remote.urls import require_storable
from hvdb.storage.columns import change_kind, stored_forms, stored_kinds, stored_values
from hvdb.storage.sources import KnownCatalogue, Source, known_sources
from hvdb.storage.tags import require_not_filled

if TYPE_CHECKING:
    from hvdb.catalogue.catalogue import Catalogue, Metadata
    from hvdb.catalogue.table import TableSource

_OPTIONS = ("id_column", "path_column", "date_order", "decimal_mark", "list_columns")
_DESCRIPTOR = re.compile(r"/dev/stdin$|/dev/fd/|/proc/")
# Follows a stored checksum. Raise it when tables are read differently, so that unchanged ones apply again.
_READING = ":3"


@dataclass(frozen=True, eq=False)
class OpenCatalogue:
    """A catalogue that has been read.

    Attributes:
        rows: The table.
        known: How to find and read it again. None for rows in memory, a pipe or a signed URL.
        folders: Those that remember it. None if it was given, and so is for all the files.
        is_unchanged: Whether all of its rows have been stored. It then speaks only of files that are new.
        sees_all_files: False if its folders are ingested in part, so that its rows' problems are no news.
        is_outdated: Whether its file is unchanged, but was stored by an hvdb that read it differently.
    """

    rows: Catalogue
    known: KnownCatalogue | None
    folders: list[str] | None = None
    is_unchanged: bool = False
    sees_all_files: bool = True
    is_outdated: bool = False

    @property
    def mark(self) -> str | None:
        return mark_of(self.known.file) if self.known else None

    @property
    def is_remembered(self) -> bool:
        return self.folders is not None

    def stamp_of(self, listing: Listing) -> str | None:
        """Changes with the row's values. None if the catalogue will not be read again."""
        if not (mark := self.mark):
            return None
        return f"{mark}:{xxhash.xxh3_64_hexdigest(ascii(sorted(listing.columns.items())).encode())}"


class Catalogues:
    """Making it adds a given catalogue to the scope's sources, and writes nothing.

    Attributes:
        open: In the order in which they are to be applied.
        failures: The remembered ones that cannot be used.
        marks_in_use: Of every catalogue that the collection can still read.
    """

    def __init__(self, store: Store, scope: Scope, options: IngestOptions) -> None:
        self._store, self._scope = store, scope
        self._confirm, given = options.dry_run or options.confirm, options.metadata
        self.failures: list[Failure] = []
        self._known = {each.file: each for source in scope.sources.values() for each in source.catalogues}
        self.marks_in_use = {mark_of(file) for file in self._known if is_url(file) or os.path.exists(file)}
        self.open = self._open_remembered() if given is None else list(map(self._open_given, each_of(given)))
        kinds: dict[str, FieldKind] = {}
        for each in self.open:
            kinds = joined_kinds(kinds, each.rows.kinds)
        for each in self.open:
            each.rows.read_as_text(name for name, kind in kinds.items() if kind == "text")

    def columns_to_apply(self, catalogue: OpenCatalogue, listing: Listing) -> Payload:
        """A row that is only read anew must not undo what a later catalogue has said."""
        if not catalogue.is_outdated or listing.id is None:
            return listing.columns
        later = (each.rows for each in self.open[self.open.index(catalogue) + 1 :])
        overruled = {name for rows in later if rows.has_id(listing.id) for name in rows.kinds}
        return {name: value for name, value in listing.columns.items() if name not in overruled}

    def note_as_stored(self) -> None:
        """For the folders that were ingested whole. The scope has yet to be saved."""
        for catalogue in self.open:
            improve_kinds(self._store, catalogue.rows)
        checksums = {each.known.file: each.rows.checksum + _READING for each in self.open if each.known}
        for path, source in self._scope.sources.items():
            if source.catalogues and self._is_ingested_whole(source):
                stamped = (
                    replace(each, checksum=checksums.get(each.file, each.checksum))
                    for each in source.catalogues
                )
                self._scope.sources[path] = replace(source, catalogues=tuple(stamped))

    def _open_given(self, given: Metadata | TableSource) -> OpenCatalogue:
        from hvdb.catalogue.catalogue import Metadata  # an ingest without one starts sooner

        metadata = given if isinstance(given, Metadata) else Metadata(given)
        file = _lasting_name(metadata)
        if not file:
            return OpenCatalogue(self._read(metadata), None)
        options = {name: getattr(metadata, name) for name in _OPTIONS if getattr(metadata, name) is not None}
        known = replace(self._known.get(file, KnownCatalogue(file)), checksum=None, **options)
        sources = self._scope.sources
        for path in sources.keys() & self._scope.roots:
            others = sources[path].without_catalogues([file]).catalogues
            sources[path] = replace(sources[path], catalogues=(*others, known))
        return OpenCatalogue(self._read(_metadata(known, metadata.file)), known)

    def _open_remembered(self) -> list[OpenCatalogue]:
        sources_by_file: dict[str, list[Source]] = {}
        for source in self._scope.sources.values():
            if source.catalogues and any(_overlap(source.path, root) for root in self._scope.roots):
                for known in source.catalogues:
                    sources_by_file.setdefault(known.file, []).append(source)
        opened = []
        for file, sources in sources_by_file.items():
            try:
                opened.append(self._reopen(file, sources))
            except NotFoundError:
                log.warning(
                    "Passing over the catalogue %s, which is missing. `hvdb remove` forgets it.", file
                )
            except InputError as error:
                self.failures.append(Failure(file, error.for_command_line()))
        return opened

    def _reopen(self, file: str, sources: list[Source]) -> OpenCatalogue:
        if is_url(file) and not is_allowed(file):
            raise InputError("you have not ingested this catalogue on this machine. Name it, if you trust it")
        versions = [each for source in sources for each in source.catalogues if each.file == file]
        rows = self._read(_metadata(versions[-1], file))
        is_unchanged = all(each.checksum == rows.checksum + _READING for each in versions)
        sees_all_files = all(
            self._is_ingested_whole(source)
            for source in self._scope.sources.values()
            if any(each.file == file for each in source.catalogues)
        )
        folders = [source.path for source in sources]
        return OpenCatalogue(
            rows, versions[-1], folders, is_unchanged, sees_all_files, self._is_outdated(rows)
        )

    def _is_ingested_whole(self, source: Source) -> bool:
        return any(is_under(source.path, root) for root in self._scope.roots)

    def _read(self, metadata: Metadata) -> Catalogue:
        rows = open_catalogue(self._store, metadata, needs_paths=True)
        if not self._is_outdated(rows):  # or else no cell of it can be a new mistake
            require_kinds_kept(self._store, rows.name, rows.kinds, rows.codes, self._confirm)
        return rows

    def _is_outdated(self, rows: Catalogue) -> bool:
        stored = (each.checksum or "" for each in self._known.values())
        return any(each.startswith(rows.checksum) and not each.endswith(_READING) for each in stored)


def each_of(given: MetadataSource) -> Sequence[Metadata | TableSource]:
    """A list may be one catalogue's rows, or several catalogues."""
    from hvdb.catalogue.catalogue import Metadata

    if isinstance(given, list | tuple) and given and isinstance(given[0], Metadata | str | os.PathLike):
        return given
    return [cast("Metadata | TableSource", given)]


def open_catalogue(
    store: Store, metadata: Metadata, *, needs_paths: bool, vector_columns: Collection[str] = ()
) -> Catalogue:
    """Read with the types of the stored columns."""
    from hvdb.catalogue.catalogue import Catalogue

    rows = Catalogue(
        metadata,
        stored_kinds(store),
        needs_paths=needs_paths,
        stored_forms=stored_forms(store),
        stored_values=partial(stored_values, store),
        vector_columns=vector_columns,
    )
    require_not_filled(store, rows.kinds)
    return rows


def joined_kinds(first: Mapping[str, FieldKind], second: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
    return {**first, **{name: common_kind(first.get(name), kind) for name, kind in second.items()}}


def improve_kinds(store: Store, rows: Catalogue) -> None:
    """After its rows are stored, no value may be left that kept a column from holding numbers or dates."""
    with store.exclusive():
        kinds = stored_kinds(store)
        if not (columns := rows.better_readers(kinds)):
            return
        refused = _text_in_known_catalogues(
            store, kinds | {name: each.kind for name, each in columns.items()}
        )
        for name in sorted(columns.keys() - refused):
            change_kind(store, name, columns[name].kind, columns[name].converted)
            log.info("The column %r is now of the kind %s.", name, columns[name].kind)


def _text_in_known_catalogues(store: Store, kinds: Mapping[str, FieldKind]) -> set[str]:
    """The columns that the next ingest would turn back into text. All, if a catalogue cannot be read."""
    from hvdb.catalogue.catalogue import Catalogue

    joined = dict(kinds)
    for known in {each for source in known_sources(store) for each in source.catalogues}:
        if not (is_allowed(known.file) if is_url(known.file) else os.path.exists(known.file)):
            continue
        try:
            rows = Catalogue(
                _metadata(known, known.file), kinds, needs_paths=True, stored_forms=stored_forms(store)
            )
        except InputError:
            return set(kinds)
        joined = joined_kinds(joined, rows.kinds)
    return {name for name, kind in joined.items() if kind == "text"}


def require_kinds_kept(
    store: Store, table: str, kinds: Mapping[str, FieldKind], codes: Collection[str], confirm: Confirm
) -> None:
    """One mistyped cell must not turn every stored price into text. Codes lose nothing by it."""
    for name, stored in stored_kinds(store).items():
        if stored != "text" and name not in codes and common_kind(stored, kinds.get(name, stored)) == "text":
            doubt = f"{table} would turn the stored column {name!r} into text"
            if not is_confirmed(confirm, doubt):
                raise refusal(f"{doubt}.", "Correct its cells, or add {}.")


def mark_of(file: str) -> str:
    """By which an id remembers its catalogue."""
    return xxhash.xxh3_64_hexdigest(file.encode(errors="surrogateescape"))


def _metadata(known: KnownCatalogue, file: TableSource) -> Metadata:
    from hvdb.catalogue.catalogue import Metadata

    return Metadata(file, **{name: value for name, value in asdict(known).items() if name in _OPTIONS})


def _lasting_name(metadata: Metadata) -> str | None:
    if not isinstance(metadata.file, str | os.PathLike):
        return None
    file = absolute(metadata.file)
    if not is_url(file):
        return file if os.path.isfile(file) and not _DESCRIPTOR.match(file) else None
    try:
        require_storable(file)
    except InputError:
        return None
    return file


def _overlap(first: str, second: str) -> bool:
    return is_under(first, second) or is_under(second, first)
