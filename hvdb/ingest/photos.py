"""One ingest of files, from the scan to the prune."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

from more_itertools import chunked

from hvdb import progress
from hvdb.analysis.tag_columns import keep_filled
from hvdb.errors import NotFoundError
from hvdb.files import is_url
from hvdb.ingest.commit import finish_stopped_commits
from hvdb.ingest.disk import files_of
from hvdb.ingest.embed import Reader, Reading
from hvdb.ingest.embedding import Embedding, OnThreads, Results, trial_images
from hvdb.ingest.known import EmbeddedPicture, stored_pictures
from hvdb.ingest.links import Spelling
from hvdb.ingest.options import IngestOptions, open_catalogue
from hvdb.ingest.plan import Job, Plan, Planner, Stored, look_up, new_plan
from hvdb.ingest.prune import Pruning
from hvdb.ingest.report import IngestReport, Planned, Tally
from hvdb.ingest.settle import DoneJob, Settler
from hvdb.ingest.survey import Survey, Wanted
from hvdb.notions.writing import finish_writing
from hvdb.ports import Layout
from hvdb.repository.assets import under
from hvdb.repository.columns import register_columns
from hvdb.repository.model import CollectionModel
from hvdb.repository.opening import Opener
from hvdb.repository.own import OwnRepository
from hvdb.repository.record import new_record
from hvdb.repository.sources import known_sources, remember_sources
from hvdb.repository.tags import require_not_filled
from hvdb.schema.asset import Asset, Part
from hvdb.schema.problems import Failure
from hvdb.schema.record import Record
from hvdb.schema.sources import Source
from hvdb.sources.file_systems import FileSystems
from hvdb.sources.remote.allowed import remember

_WRITE_JOBS = 256
_WRITE_SECONDS = 1.0


class PhotoIngest:
    def __init__(
        self,
        opener: Opener,
        model: CollectionModel,
        sources: Sequence[Source],
        options: IngestOptions,
        file_systems: FileSystems | None = None,
    ) -> None:
        self._opener, self._model, self._sources, self._options = opener, model, sources, options
        self._urls = [source.path for source in sources if is_url(source.path)]
        self._device = model.device
        if options.ray is not None:  # the GPUs are the workers'
            self._model = CollectionModel(opener.name, model.chosen, "cpu")
        self._store, self._file_systems = opener.store, file_systems or FileSystems()
        self._repository = opener.to_change("add, change or prune any")  # None until it is made
        self._record = self._repository.record if self._repository else None
        self._catalogue = None
        if options.metadata is not None:
            self._catalogue = open_catalogue(self._store, options.metadata, needs_paths=True)
            require_not_filled(self._store, self._catalogue.kinds)
        self._videos = options.videos
        if self._videos is None:
            self._videos = self._record.videos if self._record else True
        self._spelling = Spelling(source.path for source in known_sources(self._store))
        self.survey = Survey(
            sources, self._catalogue, self._spelling, options, self._file_systems, videos=self._videos
        )
        self._tally = Tally(options.known_failures)
        self._embedding: Embedding | None = None

    def run(self) -> IngestReport:
        options, repository = self._options, self._repository
        self._check_arguments()
        pruning = None
        if options.prune and repository:
            pruning = Pruning(repository, self.survey.roots, options, self._file_systems)
        if options.dry_run:
            return self._preview(pruning)
        if repository:
            finish_stopped_commits(repository)
        with new_plan() as plan:
            self._make_plan(plan, self.survey)
            self._report_survey()
            if repository:
                self._open(repository.record)
            settler = self._carry_out(plan)
        if settler and (released := self.survey.unlisted(settler.released)):
            with new_plan() as plan:  # the files that a catalogue took from their assets need new ones
                self._make_plan(plan, released, count_unchanged=False)
                self._carry_out(plan)
        # Until every picture's whereabouts are known, one that seems gone may only be on its way.
        is_settled = not self.survey.files_being_written and not (settler and settler.is_unsettled)
        if pruning and is_settled:
            self._tally.report.removed += pruning.run(self.survey)
        if self._repository:
            keep_filled(self._repository)
            finish_writing(self._repository)
        return self._tally.sum_up()

    def _check_arguments(self) -> None:
        if self._options.ray is not None:
            from hvdb.ingest.on_ray.cluster import require_usable

            require_usable(self._options.ray)
        if self._record and (self._model.chosen or not self._record.model):
            self._model.encoder(self._record)  # refuse another model even if there is nothing to embed
        with progress.task("Listing") if self._urls else nullcontext():
            for source in self._sources:
                self._require_source(source.path)

    def _require_source(self, path: str) -> None:
        try:
            self._file_systems.volume(path).require(path)
        except NotFoundError:
            can_be_pruned = self._options.prune and self._record and self._store.count(under(path))
            if not can_be_pruned:
                raise

    def _compared(self, wanted: Iterable[Wanted]) -> Iterator[tuple[Wanted, list[Asset], Job | None]]:
        reread = self._options.reread and not self._options.dry_run  # a preview shows what has changed
        planner = Planner(self.survey.roots, self.survey.is_listed, reread)
        with progress.task("Looking for changes") as advance:
            for batch in chunked(wanted, 1024):
                stored = look_up(self._store, batch) if self._repository else Stored({}, {})
                yield from ((each, *planner.compare(each, stored)) for each in batch)
                advance(len(batch))

    def _make_plan(self, plan: Plan, wanted: Iterable[Wanted], *, count_unchanged: bool = True) -> None:
        for _, assets, job in self._compared(wanted):
            if job:
                plan.add(job)
            elif count_unchanged:
                for asset in assets:
                    self._tally.count(asset, "unchanged")

    def _preview(self, pruning: Pruning | None) -> IngestReport:
        report = self._tally.report
        for wanted, assets, job in self._compared(self.survey):
            report.added += not assets
            for asset in assets:
                self._tally.count(asset, "updated" if job else "unchanged")
            if job:
                files = job.files or wanted.files
                report.planned += [Planned(file.path, "changed" if assets else "new") for file in files]
        self._report_survey()
        lost = pruning.lost_paths() if pruning else []
        report.planned += [Planned(path, "gone") for path in lost]
        report.removed = len(lost)
        return self._tally.sum_up()

    def _report_survey(self) -> None:
        self._tally.skip(self.survey.skipped)
        pruned_roots = {source.path for source in self._sources if self._options.prune}
        for failure in self.survey.failures:
            if failure.path not in pruned_roots:
                self._tally.fail(failure)

    def _open(self, record: Record) -> OwnRepository:
        """Make the collection or finish making it, and note down what this ingest tells it."""
        repository = self._opener.create(record, self._options.layout or Layout())
        if record.model:
            self._model.require_same(repository.record, record.model)  # another process may have made it
        if repository.record.videos != self._videos:
            repository.update_record(videos=self._videos)
        if self._catalogue is not None:
            register_columns(self._store, self._catalogue.kinds, self._catalogue.forms)
        folders = [source for source in self._sources if self._file_systems.is_folder(source.path)]
        remember(self._urls)
        remember_sources(self._store, [Source(self._spelling.of_root(s.path), s.exclude) for s in folders])
        self._repository = repository
        return repository

    def _carry_out(self, plan: Plan) -> Settler | None:
        """Returns None if there was nothing to store."""
        settler: Settler | None = None
        waiting: list[DoneJob] = []

        def write() -> Settler:
            repository = self._repository or self._open(self._new_record())
            writer = settler or Settler(
                repository, plan, self._file_systems, self.survey.is_listed, self._tally
            )
            writer.add(waiting)
            waiting.clear()
            return writer

        written_at = time.monotonic()
        for done_jobs in self._read(plan):
            waiting += done_jobs
            # A much-copied picture brings all its copies into each batch, so the batches grow with them.
            bystanders = settler.bystanders if settler else 0
            is_late = time.monotonic() - written_at > _WRITE_SECONDS and bystanders < _WRITE_JOBS
            if len(waiting) >= max(_WRITE_JOBS, bystanders) or (waiting and is_late):
                settler, written_at = write(), time.monotonic()
        if waiting:
            settler = write()
        if settler:
            settler.finish(self._read_again)
        return settler

    def _read(self, plan: Plan) -> Iterator[list[DoneJob]]:
        if not plan.file_count:  # new columns need no model
            yield from chunked((DoneJob(job, {}) for job in plan), _WRITE_JOBS)
            return
        self._embedding = self._embedding or self._new_embedding(plan)
        with (
            self._embedding.running(plan) as batches,
            progress.task("Embedding", plan.file_count) as advance,
        ):
            for jobs, results in batches:
                readings = self._successful(results)
                done = (DoneJob.of(job, readings) for job in jobs)
                yield [each for each in done if each.readings or (each.job.listing and self._repository)]
                advance(sum(len(job.files) for job in jobs))

    def _read_again(self, parts: list[Part]) -> dict[str, Reading]:
        """Stored files, which need not lie under this ingest's paths."""
        assert self._embedding
        return self._successful(self._embedding.reader.read(files_of(parts, FileSystems())))

    def _successful(self, results: Results) -> dict[str, Reading]:
        for result in results.values():
            if isinstance(result, Failure):
                self._tally.fail(result)
        return {path: result for path, result in results.items() if isinstance(result, Reading)}

    def _new_embedding(self, plan: Plan) -> Embedding:
        options = self._options
        precision = options.precision or (self._record.precision if self._record else "auto")
        if options.ray is not None:
            from hvdb.ingest.on_ray.driver import OnRay

            reader = Reader(
                self._model.encoder(self._record), self._find_known, options.max_pixels, options.reread
            )
            store = self._store if self._repository else None
            return OnRay(options.ray, reader, self._device, precision, store, self._urls)
        encoder = self._model.bulk_encoder(
            self._record, precision, lambda side: trial_images(plan, side, options.max_pixels)
        )
        return OnThreads(Reader(encoder, self._find_known, options.max_pixels, options.reread))

    def _new_record(self) -> Record:
        assert self._embedding
        info = self._embedding.reader.encoder.info
        return new_record(info.dim, info, self._options.precision, videos=bool(self._videos))

    def _find_known(self, hash: str) -> list[EmbeddedPicture] | None:
        return stored_pictures(self._repository, hash) if self._repository else None
