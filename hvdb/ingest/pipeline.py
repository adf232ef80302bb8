"""One ingest of files: discover → plan → read → identify → commit, and then the prune."""

from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext

from hvdb import progress
from hvdb.errors import NotFoundError
from hvdb.files import is_url
from hvdb.ingest.commit import commit, finish_stopped_commits
from hvdb.ingest.defer_swaps import DeferredSwaps
from hvdb.ingest.destination import Destination
from hvdb.ingest.discover import Discovered, Discovery
from hvdb.ingest.identify import identify, released_paths
from hvdb.ingest.options import IngestOptions
from hvdb.ingest.plan import Planner
from hvdb.ingest.prune import Pruning
from hvdb.ingest.report import IngestReport, Tally
from hvdb.ingest.runners import PlanReader
from hvdb.sources.file_systems import FileSystems
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.sources import Source


class Pipeline:
    """Is run once. Making it writes nothing."""

    def __init__(
        self,
        database: Database,
        model: CollectionModel,
        sources: Sequence[Source],
        options: IngestOptions,
        file_systems: FileSystems,
    ) -> None:
        self._sources, self._options, self._file_systems = sources, options, file_systems
        self._tally = Tally(options.known_failures)
        self._destination = destination = Destination(database, model, sources, options, file_systems)
        self.discovery = Discovery(
            sources, destination.catalogue, destination.spelling, options, file_systems, destination.videos
        )
        # A dry run shows what has changed, also where everything would be read again.
        self._planner = Planner(destination, self.discovery, reread=options.reread and not options.dry_run)
        self._reader = PlanReader(destination, model, options, self._tally)
        self._released: set[str] = set()

    def run(self) -> IngestReport:
        options, discovery, repository = self._options, self.discovery, self._destination.repository
        self._require_sources()
        pruning = None
        if options.prune and repository:
            pruning = Pruning(repository, discovery.roots, options, self._file_systems)
        if options.dry_run:
            return self._preview(pruning)
        if repository:
            finish_stopped_commits(repository)
        is_settled = self._run_stages(discovery, count_unchanged=True)
        if released := discovery.unlisted(self._released):  # a catalogue took them from their assets
            self._run_stages(released, count_unchanged=False)
        # Until every picture's whereabouts are known, one that seems gone may only be on its way.
        if pruning and is_settled and not discovery.files_being_written:
            self._tally.report.removed += pruning.run(discovery)
        self._destination.finish()
        return self._tally.sum_up()

    def _run_stages(self, discovered: Iterable[Discovered], *, count_unchanged: bool) -> bool:
        """Plan, read, identify and commit what is discovered. Returns whether every picture was placed."""
        destination, reader, tally = self._destination, self._reader, self._tally
        is_listed = self.discovery.is_listed
        with self._planner.plan(discovered, tally if count_unchanged else None) as plan:
            self._report_discovery()
            destination.open_if_it_exists()
            swaps = DeferredSwaps(destination.store, plan, self._file_systems, is_listed, tally)
            with closing(reader.read(plan)) as done_jobs:
                for batch in swaps.batches(done_jobs, reader.read_again):
                    repository = destination.open(reader.model_info)
                    with repository.store.exclusive():
                        situation, vectors = swaps.ready_part(batch)
                        changes = identify(situation)
                        commit(repository, changes, vectors)
                    tally.count_changes(situation, changes)
                    self._released |= released_paths(situation, changes)
        return swaps.is_settled

    def _preview(self, pruning: Pruning | None) -> IngestReport:
        for discovered, assets, job in self._planner.compare(self.discovery):
            files_to_read = (job.files or discovered.files) if job else ()
            self._tally.count_planned(assets, [file.path for file in files_to_read])
        self._report_discovery()
        self._tally.count_planned_removals(pruning.lost_paths() if pruning else [])
        return self._tally.sum_up()

    def _require_sources(self) -> None:
        """A missing one is no error if it is named in order to be pruned."""
        paths = [source.path for source in self._sources]
        with progress.task("Listing") if any(map(is_url, paths)) else nullcontext():
            for path in paths:
                try:
                    self._file_systems.volume(path).require(path)
                except NotFoundError:
                    if not (self._options.prune and self._destination.has_assets_under(path)):
                        raise

    def _report_discovery(self) -> None:
        self._tally.skip(self.discovery.skipped)
        pruned_roots = {source.path for source in self._sources if self._options.prune}
        for failure in self.discovery.failures:
            if failure.path not in pruned_roots:
                self._tally.fail(failure)
