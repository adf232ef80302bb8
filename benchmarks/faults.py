"""Seeded kills at random moments, and a search beside a long ingest."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
from common import HVDB, measure, parser, row, run_parts

import hvdb
from hvdb import registry
from hvdb.filters import HasVector, Not

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def check(db, points):
    """The database opens, holds each file once, and no point is missing from a notion."""
    with hvdb.open(db) as photos:
        paths, notions = [hit.path for hit in photos.browse(limit=10_000)[0]], photos.notions()
    assert len(paths) == len(set(paths)) == points, (len(paths), points)
    store = registry.open_store(db, "default", hvdb.Connection())
    assert set(store.vectors()) == {"image", *(notion.vector for notion in notions)}
    assert all(notion.indexed and not store.count([Not(HasVector(notion.vector))]) for notion in notions)
    store.close()


def kills(options):
    random, base, db = np.random.default_rng(0), options.work / "kills-base", options.work / "kills"
    images = sorted((options.data / "car-colors/images").iterdir())[:80]
    shutil.rmtree(base, ignore_errors=True)
    with hvdb.open(base, model="lite") as photos:
        photos.ingest(*images[:40])
        photos.create_notion("colors", options.data / "car-colors/colors.txt")
    cache, model = options.work / "kills-cache", small_checkpoint(options.work / "small-clip")
    jobs = {
        "first ingest": (14, ["ingest", *images[:24], "--model", "lite", "--db", db], None, 24),
        "ingest beside a notion": (16, ["ingest", *images, "--db", db], base, 80),
        "notion create": (16, ["notion", "create", "--preset", "scenes", "--db", db], base, 40),
        "model export": (4, ["model", "export", model], None, None),
    }
    row("job", "killed", "finished by running it again")
    for name, (count, arguments, start, points) in jobs.items():
        command = [*HVDB, *map(str, arguments)]
        environment = os.environ | ({} if points else {"HVDB_CACHE": str(cache)})

        def reset(start=start):
            for folder in (db, cache):
                shutil.rmtree(folder, ignore_errors=True)
            if start:
                measure("cp", "-r", "--sparse=always", start, db)

        reset()
        duration, killed = measure(*command, env=environment).seconds, 0
        while killed < count:
            reset()
            process = subprocess.Popen(command, env=environment, **QUIET)
            time.sleep(random.uniform(0.25, 1) * duration)  # the first part only imports
            process.send_signal(signal.SIGINT if killed % 4 == 3 else signal.SIGKILL)
            if process.wait() == 0:
                continue
            killed += 1
            again = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert again.returncode == 0 or "already a notion" in again.stderr, again.stderr
            if points:
                check(db, points)
            else:
                shutil.rmtree(db, ignore_errors=True)
                measure(*HVDB, "ingest", images[0], "--model", model, "--db", db, env=environment)
        row(name, killed, killed)


def small_checkpoint(folder):
    import sys
    from pathlib import Path

    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from helpers import random_clip

    return folder if folder.exists() else random_clip(folder, layers=1)


def search_during_ingest(options):
    db = options.work / "busy"
    shutil.rmtree(db, ignore_errors=True)
    measure(*HVDB, "ingest", options.data / "camera", "--model", "lite", "--db", db)
    ingest = subprocess.Popen([*HVDB, "ingest", options.data / "pairs", "--db", db], **QUIET)
    try:
        time.sleep(3)
        seconds = [measure(*HVDB, "search", "--text", "a dog", "--db", db).seconds for _ in range(10)]
        assert ingest.poll() is None
    finally:
        ingest.kill()
    row("search", f"median {np.median(seconds):.1f} s", f"worst {max(seconds):.1f} s")


if __name__ == "__main__":
    run_parts(parser(__doc__), kills, search_during_ingest)
