"""Keeping in step with folders: once, or for as long as it is asked."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hvdb.errors import HvdbError, InputError, Remedy
from hvdb.files import require_file
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.photos import PhotoIngest
from hvdb.ingest.prune import Pruning
from hvdb.ingest.report import IngestReport
from hvdb.progress import log
from hvdb.repository.assets import stored_parts
from hvdb.repository.model import CollectionModel
from hvdb.repository.opening import Opener
from hvdb.repository.sources import known_sources
from hvdb.schema.sources import Source
from hvdb.sources.folders import is_under, why_unplugged

QUIET_SECONDS = 2.0
_RESCAN_SECONDS = 600  # a network drive sends no word of changes
_TICK_MS = 500


def remembered_sources(opener: Opener) -> list[Source]:
    repository = opener.existing_to_change("add, change or prune any")
    if sources := known_sources(repository.store):
        return sources
    roots = sorted({stored.part.root for stored in stored_parts(repository.store) if stored.part.root})
    seen_in = f" Its files are from: {', '.join(roots[:10])}{', …' if roots[10:] else ''}." if roots else ""
    raise InputError(
        f"The collection {opener.name!r} has no folders on record.{seen_in}",
        Remedy("Name them once, with any excludes: {}.", "`hvdb ingest FOLDER...`", "ingest(folder)"),
    )


def refresh(opener: Opener, model: CollectionModel, options: IngestOptions) -> IngestReport:
    """Ingest the folders that the collection knows, each with its excludes."""
    plugged = []
    for source in remembered_sources(opener):
        if reason := why_unplugged(source.path):
            log.warning("Passing over %s, which is %s.", source.path, reason)
        else:
            plugged.append(source)
    options = replace(options, spare_unplugged=True)
    report = PhotoIngest(opener, model, plugged, options).run()
    repository = opener.existing_to_change("prune any")
    if not options.prune and repository.count_assets() > report.usable:
        lost = Pruning(repository, [source.path for source in plugged], options).lost_paths()
        if lost:
            log.info("Stored files that are gone: %d, such as %s. --prune forgets them.", len(lost), lost[0])
    return report


def watch(
    opener: Opener,
    model: CollectionModel,
    sources: Sequence[Source],
    options: IngestOptions,
    stop: threading.Event,
) -> Iterator[IngestReport]:
    """Ingest now, and again after each change. Only the first ingest's error ends the watch."""
    for source in sources:
        require_file(source.path)
    sources = sources or remembered_sources(opener)
    options = replace(options, spare_unplugged=True, quiet_seconds=QUIET_SECONDS)
    due, has_run = time.monotonic(), False
    for has_changed in _ticks([source.path for source in sources], opener.store.location, stop):
        if has_changed and has_run:
            due = min(due, time.monotonic() + QUIET_SECONDS)
        if time.monotonic() < due:
            continue
        plugged = [source for source in sources if not why_unplugged(source.path)]
        try:
            ingest = PhotoIngest(opener, model, plugged, options)
            report = ingest.run()
        except HvdbError as error:
            if not has_run:
                raise
            log.warning("%s", error.for_command_line())
            due = time.monotonic() + _RESCAN_SECONDS
            continue
        due = time.monotonic() + (QUIET_SECONDS if ingest.survey.files_being_written else _RESCAN_SECONDS)
        options, has_run = replace(options, reread=False, known_failures=report.failed), True
        yield report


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
