"""What an ingest takes and leaves out: all that the user says now, on top of what was said before."""

import os
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property, lru_cache

from msgspec.structs import replace

from hvdb.ingest.disk import file_at
from hvdb.ingest.drafts import Change
from hvdb.ingest.links import Spelling
from hvdb.ingest.origins import Origins
from hvdb.ingest.places import is_unwritten
from hvdb.ports import Store
from hvdb.progress import log
from hvdb.schema.asset import Part
from hvdb.sources import rules
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import is_under, upwards
from hvdb.sources.volumes import FolderEntry, SourceFile
from hvdb.storage.assets import under
from hvdb.storage.removed import RemovedFile, changing_removed, read_removed
from hvdb.storage.sources import Source, forget_sources, known_sources, remember_sources


class Scope:
    """An exclude or a removal holds for every ingest that comes upon its files, until they are named.

    Attributes:
        spelling: Spells paths as the collection does.
        roots: The paths that were named, in that spelling.
        sources: The folders that the collection is to know after this ingest, by path.
        removed: What stays out.
        ids_taken_back: Those that were removed, and of which a file has now been named.
    """

    def __init__(self, store: Store, named: Sequence[Source], file_systems: FileSystems) -> None:
        self._store, self._file_systems = store, file_systems
        self._saved = {source.path: source for source in known_sources(store)}
        self.spelling = Spelling(self._saved)
        given = {self.spelling.of_root(source.path): source.exclude for source in named}
        self.roots, self._named = list(given), given.keys()
        self.sources = dict(self._saved)
        self._excluded_files = set()
        for path, patterns in given.items():
            if path in self.sources or file_systems.is_folder(path):
                self._add_source(path, patterns)
            elif patterns and rules.Excludes(patterns).match(path, os.path.dirname(path)):
                self._excluded_files.add(path)
        self._make_rules()
        self._cleared = {path for path, patterns in given.items() if "" in patterns}
        self._origins = Origins(store, (each for each in self._saved.values() if each.exclude), file_systems)
        self.removed = read_removed(store)
        self.ids_taken_back = self.removed.take_back(self._named - self._excluded_files)

    def take_over_excludes(self, scanned_folder: str, entries: Sequence[FolderEntry]) -> None:
        """A folder that turns out to be a known one, moved or copied, becomes a source with its excludes."""
        for likeness in self._origins.alike(scanned_folder, entries):
            origin, folder = likeness.source, self.spelling.of_root(scanned_folder)
            source = self.sources.get(folder, Source(folder))
            if folder in self._cleared or origin.path in (folder, *source.former_paths):
                continue
            if self._is_new(folder, origin) and likeness.is_proved(self.why_left_out):
                self.sources[folder] = replace(
                    source,
                    exclude=_joined(source.exclude, origin.exclude),
                    former_paths=_joined(source.former_paths, (*origin.former_paths, origin.path)),
                )
                self._make_rules()
                patterns = ", ".join(origin.exclude)
                log.info(
                    "%s has pictures of %s, and takes over its excludes: %s", folder, origin.path, patterns
                )

    def why_left_out(self, scanned_path: str) -> str | None:
        if not (self._rules or self._excluded_files or self.removed.folders):
            return None
        path = self.spelling.of_entry(scanned_path)
        if self.is_excluded(path):
            return rules.EXCLUDED
        return rules.REMOVED if self._is_in_removed_folder(path) else None

    def is_excluded(self, path: str) -> bool:
        return path in self._excluded_files or any(rule.leaves_out(path) for rule in self._rules)

    def is_still_removed(self, file: SourceFile) -> bool:
        """Known without reading it. One that has changed may now be a stored asset's picture."""
        removed = self.removed.files.get(file.path)
        return removed is not None and is_unwritten(removed.part, file)

    def was_removed(self, part: Part, stored_hashes: Set[str | None]) -> bool:
        """A removed file stays out if it is edited, and also if it is renamed, unless it was only a copy."""
        file = self._as_removed(part)
        if not file or file.is_named(str(part.path), self._named):
            return False
        return part.path in self.removed.files or part.hash not in stored_hashes

    def moves_of_shared_files(self, changes: Iterable[Change]) -> Iterator[tuple[str, str]]:
        """A removed id's photo may still be another's, and move with that."""
        for before, after, _ in changes if self.removed.files else ():
            for old, new in zip(before.parts, after.parts, strict=False) if before and after else ():
                file = self.removed.files.get(str(old.path))
                if file and file.may_be_listed and old.hash == new.hash and old.path != new.path:
                    yield str(old.path), str(new.path)

    def keep_out(self, parts: Sequence[Part], moves: dict[str, str]) -> None:
        """Note where removed pictures now are, so that they are not read again, and can be named."""
        paths = {part.hash: str(part.path) for part in parts}
        with changing_removed(self._store) as removed:
            renamed = {
                path: paths[file.part.hash]
                for path, file in removed.files.items()
                if file.part.hash in paths and not self._is_at(path, file.part)
            }
            removed.rename_files(renamed | moves)
            for part in parts:
                if before := removed.files.get(str(part.path)) or self._as_removed(part):
                    removed.add_files([part], may_be_listed=before.may_be_listed, depth=before.depth)

    def save(self) -> None:
        """Only what has changed, as others may be writing too."""
        if forgotten := self._saved.keys() - self.sources.keys():
            forget_sources(self._store, forgotten)
            self._saved = {source.path: source for source in known_sources(self._store)}
        changed = [source for path, source in self.sources.items() if source != self._saved.get(path)]
        remember_sources(self._store, changed)
        self._saved = dict(self.sources)
        with changing_removed(self._store) as removed:
            removed.take_back(self._named - self._excluded_files)

    def _add_source(self, path: str, patterns: tuple[str, ...]) -> None:
        """Patterns add to the earlier ones, unless one is empty."""
        source = self.sources.get(path, Source(path))
        if "" in patterns:
            source = replace(source, exclude=(), former_paths=())
        given = tuple(filter(None, patterns))
        self.sources[path] = replace(source, exclude=_joined(source.exclude, given))
        if given:
            rule = _Rule(Source(path, given), self._named)
            self.sources = {each: source for each, source in self.sources.items() if not rule.empties(each)}

    def _make_rules(self) -> None:
        self._starts = {*self.roots, *self.sources}
        self._rules = [_Rule(source, self._starts) for source in self.sources.values() if source.exclude]

    def _is_new(self, folder: str, origin: Source) -> bool:
        """One that was ingested before has only gained pictures, or has had its excludes cleared."""
        if self._saved.keys().isdisjoint(upwards(folder)) or not self._store.count(under(folder)):
            return True
        # Another share may have recognised it and stored its files since this one began.
        return any(
            each.path == folder and origin.path in each.former_paths for each in known_sources(self._store)
        )

    def _is_in_removed_folder(self, path: str) -> bool:
        for each in upwards(path):
            if each in self._starts or each in self.removed.folders:
                return each not in self._starts
        return False

    def _is_at(self, path: str, part: Part) -> bool:
        file = file_at(path, os.path.dirname(path), self._file_systems)
        return file is not None and is_unwritten(part, file)

    def _as_removed(self, part: Part) -> RemovedFile | None:
        return self.removed.files.get(str(part.path)) or self._removed_by_hash.get(part.hash)

    @cached_property
    def _removed_by_hash(self) -> dict[str | None, RemovedFile]:
        return {file.part.hash: file for file in self.removed.files.values()}


class _Rule:
    """One folder's excludes. They do not hold for an excluded path under it that was named by itself."""

    def __init__(self, source: Source, named: Set[str]) -> None:
        self._root, self._excludes = source.path, rules.Excludes(source.exclude, source.former_paths)
        self._matches_folder = lru_cache(maxsize=64)(self._matches_upwards)
        self._exempt = {path for path in named if self._matches_all_in(path)}

    def leaves_out(self, path: str) -> bool:
        if path == self._root or not is_under(path, self._root):
            return False
        matches = self._excludes.match(path, self._root) or self._matches_folder(os.path.dirname(path))
        return matches and self._exempt.isdisjoint(upwards(path))

    def empties(self, folder: str) -> bool:
        return self._matches_all_in(folder) and self._exempt.isdisjoint(upwards(folder))

    def _matches_all_in(self, path: str) -> bool:
        """The pattern "private/*" does not match the folder itself."""
        is_below = path != self._root and is_under(path, self._root)
        return is_below and (self._matches_upwards(path) or self._excludes.match(f"{path}/", self._root))

    def _matches_upwards(self, path: str) -> bool:
        below_root = (each for each in upwards(path) if len(each) > len(self._root))
        return any(self._excludes.match(each, self._root) for each in below_root)


def _joined(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))
