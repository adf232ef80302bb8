"""Ingest from a real S3 server on loopback, with a delay added to each request, against local files."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from common import HVDB, distinct_jpegs, measure, medians, parser, row, run_parts

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import s3_server

URL = "s3://bucket/photos"


@contextmanager
def served(options, folder):
    with tempfile.TemporaryDirectory(dir=options.work) as scratch, s3_server(Path(scratch)) as s3:
        os.environ["HVDB_CONFIG"] = scratch
        s3.upload(folder, URL)
        s3.proxy.delay = options.delay
        yield s3, Path(scratch, "db")


def ingest(options, source, db, outcome):
    run = measure(*HVDB, "ingest", source, "--db", db, "--model", options.model, "--json")
    return json.loads(run.out)[outcome] / run.seconds


def rate(options):
    folder = distinct_jpegs(options, options.kind, options.files)
    with served(options, folder) as (_, db):

        def anew(source):
            shutil.rmtree(db, ignore_errors=True)
            return ingest(options, source, db, "added")

        rates = medians({"local": lambda: anew(folder), "s3": lambda: anew(URL)}, options.repeats)
    row("Files", "Model", "Local, files/s", "S3, files/s", "Share")
    row(
        f"{options.files} {options.kind}",
        options.model,
        *rates.values(),
        f"{rates['s3'] / rates['local']:.0%}",
    )


def rescan(options):
    folder = distinct_jpegs(options, "web", options.files)
    with served(options, folder) as (s3, db):
        ingest(options, URL, db, "added")
        s3.proxy.requests.clear()
        files_a_second = ingest(options, URL, db, "unchanged")
        row("Unchanged files", "Seconds", "Requests")
        row(options.files, options.files / files_a_second, len(s3.proxy.requests))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2")
    arguments.add_argument("--kind", choices=["web", "camera"], default="web")
    arguments.add_argument("--files", type=int, default=200)
    arguments.add_argument("--delay", type=float, default=0.05, help="seconds")
    arguments.add_argument("--repeats", type=int, default=2)
    run_parts(arguments, rate, rescan)
