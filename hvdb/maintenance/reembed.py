"""Copying a collection to another model: every picture is embedded again, and all else is kept."""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from more_itertools import chunked
from msgspec.structs import replace
from PIL.Image import Image

from hvdb import progress
from hvdb.arrays import Array
from hvdb.consent import Confirm
from hvdb.errors import ImageError, InputError, ModelError, Remedy, TrainingError
from hvdb.ingest.commit import Content, commit, content_of, finish_stopped_commits, is_change
from hvdb.ingest.disk import file_at, files_of
from hvdb.ingest.drafts import Change
from hvdb.ingest.known import stored_pictures
from hvdb.ingest.places import Parts, places_of
from hvdb.ingest.read_files import Reader, Reading
from hvdb.ingest.report import Tally
from hvdb.maintenance.copy import CopyReport, check_copy, copy_settings
from hvdb.media import MAX_PIXELS, decode
from hvdb.notions.creating import from_prompts, source_of
from hvdb.notions.fitting import Recipe
from hvdb.notions.indexing import delete_notion, install
from hvdb.notions.notion import Notion
from hvdb.notions.stored import StoredNotions
from hvdb.notions.trained import train_again
from hvdb.notions.writing import finish_writing
from hvdb.parallel import in_parallel, usable_cores
from hvdb.ports import Layout, PrecisionChoice
from hvdb.schema.asset import Asset
from hvdb.schema.payload import from_payload
from hvdb.schema.problems import Failure
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.remote.downloads import Downloads
from hvdb.storage.assets import assets_with_keys
from hvdb.storage.base import Repository
from hvdb.storage.journal import pending_documents
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.own import OwnRepository
from hvdb.storage.points import parts_by_asset
from hvdb.storage.record import new_record
from hvdb.storage.tags import filled_names

_TRIAL_IMAGES = 24


def copy_to_model(
    source: Repository,
    destination: Database,
    model: CollectionModel,
    layout: Layout,
    precision: PrecisionChoice,
    *,
    prune: bool,
    confirm: Confirm,
) -> CopyReport:
    """Each batch is stored as it is done, and what is stored is not embedded again."""
    if pending_documents(source.store):
        raise InputError(
            f"An ingest into {source.name!r} is running, or was stopped.",
            Remedy("Let it end, or run {}.", "`hvdb ingest`", "refresh()"),
        )
    info = model.encoder(None).info
    # The same for each run, and not the source's: a plain copy must never mix the two models' vectors.
    uid = uuid.uuid5(uuid.NAMESPACE_OID, source.record.uid + info.fingerprint).hex
    check_copy(source, destination, uid, prune=prune, confirm=confirm)
    encoder = model.bulk_encoder(None, precision, lambda side: _trial_images(source, side))
    record = replace(new_record(info.dim, info, precision), uid=uid)
    target = destination.create(record, layout)
    finish_stopped_commits(target)
    copy_settings(source, target, prune)

    report, tally = CopyReport(), Tally()
    reader = Reader(encoder, partial(stored_pictures, target), MAX_PIXELS)
    mover = _Mover(target, reader, filled_names(source.store), FileSystems())
    batches = chunked(_assets(source), encoder.batch_size)
    with progress.task("Embedding", source.count_assets()) as advance:
        for results, vectors in in_parallel(mover.prepare, batches, usable_cores()):
            changes = [each for each in results if isinstance(each, Change)]
            with target.store.exclusive():
                commit(target, changes, vectors)
            for result in results:
                if isinstance(result, Failure):
                    tally.fail(result)
                elif result.after and is_change(result):
                    report.copied += len(result.after.parts)
                elif result.after:
                    report.unchanged += len(result.after.parts)
            advance(len(results))
    report.failed = tally.sum_up().failed
    _remove_or_count_extra(source, target, report, prune)
    if target.store.count():
        _fit_notions(source, target, model, report, prune)
    finish_writing(target)
    return report


def _assets(source: Repository) -> Iterator[Asset]:
    for points in parts_by_asset(source, []):
        stored = [from_payload(point.payload) for point in points]
        yield Asset(stored[0].key, stored[0].columns, tuple(each.part for each in stored))


def _trial_images(source: Repository, side: int) -> Iterator[Image]:
    for payload in source.sample(_TRIAL_IMAGES, payload=True).payloads:
        if path := from_payload(payload).part.path:
            with suppress(ImageError):  # reported when its turn comes
                yield decode(path, side).image


@dataclass(frozen=True)
class _Mover:
    target: OwnRepository
    reader: Reader
    tag_names: set[str]  # the new model makes its own tags
    file_systems: FileSystems

    def prepare(self, assets: list[Asset]) -> tuple[list[Change | Failure], dict[Content, Array]]:
        """Reads and embeds, and writes nothing."""
        copies = assets_with_keys(self.target.store, (asset.key for asset in assets))
        done = {asset.key: _frames_already_there(asset, copies.get(asset.key)) for asset in assets}
        unread = [part for asset in assets if not done[asset.key] for part in asset.parts if part.path]
        roots = {str(part.path): part.root or os.path.dirname(str(part.path)) for part in unread}
        files = files_of(
            (part for part in unread if part.turn != 1), self.file_systems
        )  # with their sidecars
        others = roots.keys() - {file.path for file in files}
        files += filter(None, (file_at(path, roots[path], self.file_systems) for path in sorted(others)))
        with Downloads() as downloads:
            downloads.start(files)
            readings = self.reader.read(files, downloads)
        results: list[Change | Failure] = []
        vectors: dict[Content, Array] = {}
        for asset in assets:
            parts = done[asset.key] or _embedded_parts(asset, readings, vectors)
            if isinstance(parts, Failure):
                results.append(parts)
                continue
            before = copies.get(asset.key)
            columns = {name: value for name, value in asset.columns.items() if name not in self.tag_names}
            if before:
                columns |= {name: before.columns[name] for name in self.tag_names & before.columns.keys()}
            results.append(Change(before, Asset(asset.key, columns, parts)))
        return results, vectors


def _frames_already_there(asset: Asset, copy: Asset | None) -> Parts:
    """The asset's parts with the frames that an earlier run chose, or none if it has to be embedded."""
    if not copy or copy.missing_parts:
        return ()
    files, copied_files = places_of(asset.parts), places_of(copy.parts)
    if list(map(_how_read, files.values())) != list(map(_how_read, copied_files.values())):
        return ()
    return tuple(
        part
        for own, frames in zip(files.values(), copied_files.values(), strict=True)
        for part in _with_frames(own, frames)
    )


def _how_read(file: Parts) -> tuple[str | None, int, int]:
    return file[0].hash, file[0].turn, file[0].reader_version


def _embedded_parts(
    asset: Asset, readings: dict[str, Reading | Failure], vectors: dict[Content, Array]
) -> Parts | Failure:
    """Adds the parts' vectors to `vectors`. An asset is copied whole or not at all."""
    parts: Parts = ()
    for file, own in places_of(asset.parts).items():
        if not file.path:
            return Failure(asset.key, "it came as a vector, and has no file to embed")
        reading = readings.get(file.path, Failure(file.path, "the file is missing, or out of reach"))
        if isinstance(reading, Failure):
            return reading
        was_read_from_a_file = own[0].root is not None
        if was_read_from_a_file and (reading.parts[0].hash, reading.parts[0].turn) != (
            file.hash,
            own[0].turn,
        ):
            return Failure(file.path, "the file has changed since it was ingested. Ingest it again first")
        frames = _with_frames(own, reading.parts)
        vectors.update(zip(map(content_of, frames), reading.vectors, strict=True))
        parts += frames
    return parts


def _with_frames(own: Parts, frames: Parts) -> Parts:
    """All that the source knows of a file, for each of the pictures that the new model saw in it."""
    return tuple(
        replace(own[0], time=each.time, region=each.region, sketch=each.sketch, vector_hash=None)
        for each in frames
    )


def _remove_or_count_extra(
    source: Repository, target: OwnRepository, report: CopyReport, prune: bool
) -> None:
    """By asset, as a video may have another number of frames here."""
    extra = []
    for assets in chunked(_assets(target), 512):
        kept = assets_with_keys(source.store, (asset.key for asset in assets))
        extra += [asset for asset in assets if asset.key not in kept]
    count = sum(len(asset.parts) for asset in extra)
    if prune:
        with target.store.exclusive():
            commit(target, [Change(asset, None) for asset in extra], {})
    report.removed, report.extra = (count, 0) if prune else (0, count)


def _fit_notions(
    source: Repository, target: OwnRepository, model: CollectionModel, report: CopyReport, prune: bool
) -> None:
    stored = StoredNotions(target)
    for name in set(stored.names()).difference(StoredNotions(source).names()) if prune else ():
        delete_notion(target, name)
        report.notions_removed += 1
    for notion in StoredNotions(source).all():
        present = stored.find(notion.name)
        if present and _is_finished_copy(present, notion):
            report.notions += 1
            continue
        try:
            _make_again(target, model, notion)
        except (InputError, ModelError, TrainingError) as error:
            progress.log.warning("The notion %r is left out: %s", notion.name, error.cause)
        else:
            report.notions += 1


def _make_again(target: OwnRepository, model: CollectionModel, notion: Notion) -> None:
    if notion.training:
        train_again(target, model, notion.name, notion.training)
    elif notion.prompts:
        fitted = from_prompts(target, model, notion.name, source_of(notion), Recipe.of(notion))
        install(target, fitted, index=notion.index != "none", overwrite=True)
    else:
        raise InputError("how it was trained is not on record. Train it again there.")


def _is_finished_copy(copy: Notion, notion: Notion) -> bool:
    if not (notion.prompts or notion.training):  # the user has trained it again
        return True
    return copy.has_recipe_of(notion) and copy.index in ("none", "ready")
