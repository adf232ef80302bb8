"""One ingest of files: discover → plan → read → identify → commit, and then the prune."""

from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext

from hvdb import progress
from hvdb.consent import is_confirmed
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
from hvdb.ingest.report import IngestReport, Planned, Tally
from hvdb.ingest.runners import PlanReader
from hvdb.progress import log
from hvdb.schema.asset import Part
from hvdb.schema.listing import Listing
from hvdb.schema.problems import Skipped
from hvdb.sources import rules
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
        with progress.task("Listing") if any(is_url(source.path) for source in sources) else nullcontext():
            self._destination = destination = Destination(database, model, sources, options, file_systems)
            self._require_sources()
        self._tally = Tally(options.known_failures, has_rows=bool(destination.catalogues.open))
        self.discovery = Discovery([source.path for source in sources], destination, options, file_systems)
        # A dry run shows what has changed, also where everything would be read again.
        self._planner = Planner(destination, self._tally, reread=options.reread and not options.dry_run)
        self._reader = PlanReader(destination, model, options, self._tally)
        self._released: set[str] = set()
        self._is_settled = True

    def run(self) -> IngestReport:
        options, destination, discovery = self._options, self._destination, self.discovery
        pruning = None
        if options.prune and destination.repository:
            pruning = Pruning(destination, options, self._file_systems)
        if options.dry_run:
            return self._preview(pruning)
        if destination.repository:
            finish_stopped_commits(destination.repository)
        disputed = self._run_stages(discovery)
        self._report_discovery()
        self._settle(disputed)
        if released := discovery.loose(self._released):  # a catalogue took them from their assets
            self._run_stages(released)
        # Until every picture's whereabouts are known, one that seems gone may only be on its way.
        if self._is_settled and not discovery.files_being_written:
            if options.shard[1] == 1:  # another share may have yet to see the rows
                destination.note_catalogues_as_stored()
            if pruning:
                self._tally.count_removals(pruning.run(discovery.skipped))
        destination.finish()
        return self._tally.sum_up()

    def _run_stages(self, discovered: Iterable[Discovered], *, rows_overrule: bool = False) -> list[Listing]:
        """Plan, read, identify and commit what is discovered. Returns the listings that are disputed."""
        destination, reader, tally = self._destination, self._reader, self._tally
        has_own_row = self.discovery.has_own_row
        all_disputed: list[Listing] = []
        all_kept_out: list[Part] = []
        shared_moves: dict[str, str] = {}
        with self._planner.plan(discovered) as plan:
            destination.open_if_it_exists()
            swaps = DeferredSwaps(
                destination.store, plan, self._file_systems, has_own_row, tally, rows_overrule=rows_overrule
            )
            with closing(reader.read(plan)) as done_jobs:
                for batch in swaps.batches(done_jobs, reader.read_again):
                    repository = destination.open(reader.model_info)
                    with repository.store.exclusive():
                        situation, vectors = swaps.ready_part(batch)
                        changes, disputed, kept_out = identify(situation, destination.scope.was_removed)
                        commit(repository, changes, vectors)
                    tally.count_changes(situation, changes)
                    self._released |= released_paths(situation, changes)
                    all_disputed += disputed
                    all_kept_out += kept_out
                    shared_moves.update(destination.scope.moves_of_shared_files(changes))
        if all_kept_out or shared_moves:
            destination.scope.keep_out(all_kept_out, shared_moves)
            tally.skip(Skipped(str(part.path), rules.REMOVED) for part in all_kept_out)
        self._is_settled &= swaps.is_settled
        return all_disputed

    def _settle(self, disputed: list[Listing]) -> None:
        """Pictures keep their ids and columns, unless the user gave the catalogue and stands by it."""
        if not disputed or all(each.is_unchanged for each in self._destination.catalogues.open):
            return
        # Other rows may since have shown that the catalogue knows the new names.
        disputed = self._run_stages(self.discovery.again(disputed))
        if not disputed:
            return
        doubt = (
            f"Rows that name other pictures than they did, as files were renamed: {len(disputed):,}, "
            f"such as {disputed[0].id or disputed[0].paths[0]}"
        )
        if self._options.metadata is not None and is_confirmed(self._options.confirm, doubt):
            self._run_stages(self.discovery.again(disputed), rows_overrule=True)
        else:
            log.warning(
                "%s. The pictures keep their ids and columns. If the catalogue is right, give it with --yes.",
                doubt,
            )

    def _preview(self, pruning: Pruning | None) -> IngestReport:
        for assets, job, is_news in self._planner.compare(self.discovery):
            names = [file.path for file in job.files] if job else []
            if job and job.listing and is_news and not names:
                names = [job.listing.id or job.listing.paths[0]]
            self._tally.count_planned(assets, names)
        self._report_discovery()
        if pruning:
            plan = pruning.plan(self.discovery.skipped)
            self._tally.report.planned += [Planned(name, "gone") for name in sorted(plan.names)]
            self._tally.count_removals(plan.keys)
            for doubt in plan.doubts:
                log.warning("A prune needs a yes, as %s.", doubt)
        return self._tally.sum_up()

    def lost_paths(self) -> list[str]:
        """The stored files under the sources that are gone."""
        return Pruning(self._destination, self._options, self._file_systems).lost_paths()

    def _require_sources(self) -> None:
        """A missing one is no error if it is named in order to be pruned."""
        for source in self._sources:
            try:
                self._file_systems.volume(source.path).require(source.path)
            except NotFoundError:
                if not (self._options.prune and self._destination.has_assets_under(source.path)):
                    raise

    def _report_discovery(self) -> None:
        self._tally.skip(self.discovery.skipped)
        pruned_roots = {source.path for source in self._sources if self._options.prune}
        for failure in self.discovery.failures:
            if failure.path not in pruned_roots:
                self._tally.fail(failure)
