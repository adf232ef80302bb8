"""Printing what an ingest did."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import hvdb
from hvdb_cli import output

_COUNTS = ("added", "updated", "moved", "unchanged", "removed")
_REASONS_SHOWN = 8


def print_report(report: hvdb.IngestReport, as_json: bool, *, dry_run: bool = False) -> None:
    counts = {name: getattr(report, name) for name in _COUNTS}
    if as_json:
        lists = {"planned": report.planned, "skipped_paths": report.skipped_paths} if dry_run else {}
        output.print_json({**counts, "failed": report.failed, "skipped": report.skipped, **lists})
        return
    if dry_run:
        planned = [(each.state, output.short_path(each.path), "") for each in report.planned]
        skipped = [("skipped", output.short_path(each.path), each.reason) for each in report.skipped_paths]
        output.print_table((), [*planned, *skipped])
    sentence = ", ".join(
        f"{count:,} {name}" for name, count in {**counts, "failed": len(report.failed)}.items()
    )
    output.print_line(f"Dry run: {sentence}" if dry_run else sentence)
    if report.skipped and not dry_run:
        output.say(_left_out(report.skipped))


def print_watch(reports: Iterable[hvdb.IngestReport], as_json: bool) -> None:
    """The first report, and then each in which something happened."""
    known_failures: list[hvdb.Failure] | None = None
    with suppress(KeyboardInterrupt):
        for report in reports:
            is_first = known_failures is None
            has_changes = report.usable > report.unchanged or report.removed
            if has_changes or report.failed != known_failures:
                print_report(report if is_first or as_json else replace(report, skipped={}), as_json)
                sys.stdout.flush()
            if is_first:
                output.say("Watching for changes. Press Ctrl-C to stop.")
            known_failures = report.failed


def _left_out(counts: dict[str, int]) -> str:
    reasons = [f"{reason} ({count:,})" for reason, count in counts.items()]
    others = sum(list(counts.values())[_REASONS_SHOWN:])
    shown = reasons[:_REASONS_SHOWN] + ([f"others ({others:,})"] if others else [])
    undoing = (
        " To take back what was removed, ingest its file or folder." if "removed earlier" in counts else ""
    )
    return f"Left out: {'; '.join(shown)}. --dry-run lists them.{undoing}"
