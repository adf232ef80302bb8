"""Keeping in step with folders: once, or for as long as it is asked."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hvdb.errors import HvdbError, InputError, Remedy
from hvdb.files import is_url
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.pipeline import Pipeline
from hvdb.ingest.report import IngestReport
from hvdb.progress import log
from hvdb.schema.problems import Failure
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.folders import is_under
from hvdb.sources.remote.allowed import is_allowed
from hvdb.storage.assets import stored_parts
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.sources import Source, known_sources

QUIET_SECONDS = 2.0
_RESCAN_SECONDS = 600  # a network drive sends no word of changes
_REMOTE_RESCAN_SECONDS = 60
_TICK_MS = 500


def remembered_sources(database: Database) -> list[Source]:
    """Only their paths: an ingest looks up the rest, and would take excludes for newly given ones."""
    repository = database.require_own("add, change or prune any")
    if sources := known_sources(repository.store):
        return [Source(source.path) for source in sources]
    roots = sorted({stored.part.root for stored in stored_parts(repository.store) if stored.part.root})
    seen_in = f" Its files are from: {', '.join(roots[:10])}{', …' if roots[10:] else ''}." if roots else ""
    raise InputError(
        f"The collection {database.name!r} has no folders on record.{seen_in}",
        Remedy("Name them once, with any excludes: {}.", "`hvdb ingest FOLDER...`", "ingest(folder)"),
    )


def refresh(database: Database, model: CollectionModel, options: IngestOptions) -> IngestReport:
    """Ingest the folders that the collection knows, each with its excludes and catalogues."""
    sources, file_systems = remembered_sources(database), FileSystems()
    absent = _absent(sources, file_systems)
    plugged = [source for source in sources if source.path not in absent]
    for url in list(filter(is_url, absent)):
        if absent[url] in ("missing", "empty") and any(is_under(url, source.path) for source in plugged):
            del absent[url]  # the listing of a folder above it speaks for it
    for path, reason in absent.items():
        log.warning("Passing over %s, which is %s.", path, reason)
    options = replace(options, spare_unplugged=True)
    ingest = Pipeline(database, model, plugged, options, file_systems)
    report = ingest.run()
    # A drive is unplugged on purpose. A key expires by itself, and a nightly job has to notice.
    report.failed += [Failure(path, why) for path, why in absent.items() if is_url(path) and why != "empty"]
    repository = database.require_own("prune any")
    if not options.prune and repository.count_assets() > report.usable:
        lost = ingest.lost_paths()
        if lost:
            log.info("Stored files that are gone: %d, such as %s. --prune forgets them.", len(lost), lost[0])
    return report


def watch(
    database: Database,
    model: CollectionModel,
    named: Sequence[Source],
    options: IngestOptions,
    stop: threading.Event,
) -> Iterator[IngestReport]:
    """Ingest now, and again after each change. Only the first ingest's error ends the watch."""
    for source in named:
        FileSystems().volume(source.path).require(source.path)
    sources = named or remembered_sources(database)
    options = replace(options, spare_unplugged=True, quiet_seconds=QUIET_SECONDS)
    local_roots = [source.path for source in sources if not is_url(source.path)]
    rescan_seconds = _RESCAN_SECONDS if len(local_roots) == len(sources) else _REMOTE_RESCAN_SECONDS
    due, has_run = time.monotonic(), False
    absent: dict[str, str] = {}
    for has_changed in _ticks(local_roots, database.store.location, stop):
        if has_changed and has_run:
            due = min(due, time.monotonic() + QUIET_SECONDS)
        if time.monotonic() < due:
            continue
        file_systems = FileSystems()
        # Naming a folder that has since been removed would bring it back.
        sources = named or [Source(source.path) for source in known_sources(database.store)]
        absent_before, absent = absent, _absent(sources, file_systems)
        for url in filter(is_url, absent.keys() - absent_before.keys()):
            log.warning("Passing over %s, which is %s.", url, absent[url])
        plugged = [source for source in sources if source.path not in absent]
        try:
            ingest = Pipeline(database, model, plugged, options, file_systems)
            report = ingest.run()
        except HvdbError as error:
            if not has_run:
                raise
            log.warning("%s", error.for_command_line())
            due = time.monotonic() + rescan_seconds
            continue
        due = time.monotonic() + (QUIET_SECONDS if ingest.discovery.files_being_written else rescan_seconds)
        options, has_run = replace(options, reread=False, known_failures=report.failed), True
        yield report


def _absent(sources: Sequence[Source], file_systems: FileSystems) -> dict[str, str]:
    """The paths that are to be passed over, each with the reason."""

    def reason(path: str) -> str | None:
        if is_url(path) and not is_allowed(path):
            return "a URL that you have not ingested on this machine. Name it once, if you trust it"
        return file_systems.why_unplugged(path)

    return {source.path: why for source in sources if (why := reason(source.path))}


def _ticks(roots: list[str], database: str, stop: threading.Event) -> Iterator[bool]:
    """Twice a second, whether anything has changed. Changes are collected between the ticks too."""
    import watchfiles

    while not stop.is_set():
        mounted = _identities(roots)
        if mounted:
            batches = watchfiles.watch(
                *mounted,
                watch_filter=lambda change, path: not is_under(path, database),
                stop_event=stop,
                rust_timeout=_TICK_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
        else:
            batches = (set() for _ in iter(lambda: stop.wait(_TICK_MS / 1000), True))
        is_new = True  # a drive that has come back may have changed elsewhere
        for changes in batches:
            yield is_new or bool(changes)
            is_new = False
            if _identities(roots) != mounted:
                batches.close()


def _identities(roots: list[str]) -> dict[str, tuple[int, int]]:
    """Changes when a drive comes or goes, which ends the system's watch on it."""
    identities = {}
    for root in roots:
        try:
            status = os.stat(root)
        except OSError:
            continue
        identities[root] = status.st_dev, status.st_ino
    return identities
